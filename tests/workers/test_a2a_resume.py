"""A remote task outlives our process, is never sent twice, and ends when it is not wanted."""

import asyncio
import subprocess
from contextlib import suppress

import pytest
from server.serving import in_thread, team_file
from starlette.responses import JSONResponse, Response
from workers.a2a_agent import quotes, quotes_once_released, serving, until

import signoff
from signoff import Item, Ledger, Team, Worker
from signoff.workers import a2a
from support import SIGNOFF, events, fanout, honest, items, safe, write


@pytest.fixture(scope="module")
def agent():
    with serving() as one:
        yield one


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(a2a, "PATIENCE", 0.2)


def team_of(agent, **keys):
    return fanout(Worker(a2a=agent.url, **keys))


def start(team, **options):
    return signoff.run("When?", items(1), team=team, **options)


def answer(result, team, text):
    Ledger().answer(result.run, {result.questions[0].id: text})
    return signoff.resume(result.run, team=team)


def failing(method, status, *, served=False, times=10**6):
    """A gateway that fails these calls, whether or not the agent got them."""
    left = iter(range(times))

    async def meddle(call, serve):
        if call == method and next(left, None) is not None:
            if served:
                await serve()
            return Response(status_code=status)
        return None

    return meddle


def while_running(team, condition, act):
    async def main():
        running = asyncio.ensure_future(signoff.arun("When?", items(1), team=team))
        await asyncio.to_thread(until, condition)
        act(running)
        with suppress(asyncio.CancelledError):
            await running

    asyncio.run(main())
    return Ledger().result("r1")


async def asks(turn):
    if turn.text == "The second.":
        await quotes(turn)
    else:
        await turn.set("INPUT_REQUIRED", "Which lease?")


async def needs_authorization(turn):
    await (turn.set("AUTH_REQUIRED", "Sign in.") if turn.is_first else quotes(turn))


def killed_when(agent, condition):
    write("a.txt", "It ends in 2031.")
    write("team.yaml", f"topology: fanout\nworkers:\n  reader: {{a2a: '{agent.url}'}}")
    words = ["run", "When?", "a.txt", "--team", "team.yaml"]
    with subprocess.Popen([*SIGNOFF, *words], stderr=subprocess.DEVNULL) as process:
        try:
            until(condition)
        finally:
            process.kill()


def test_after_a_crash_it_attaches_again_with_no_question(agent):
    killed_when(agent.act(quotes_once_released), lambda: "GetTask" in agent.calls)
    agent.released = True
    result = signoff.resume("r1")
    assert (result.status, result.spent.remote_tasks) == ("complete", 1)
    assert len(agent.messages) == 1 and not events(result, "question_asked")


def test_a_crash_before_the_id_is_recorded_is_an_unknown_effect(agent):
    async def holds_the_reply(call, serve):
        await serve()
        while call == "SendMessage" and not agent.released:
            await asyncio.sleep(0.01)

    agent.act(quotes).meddle = holds_the_reply
    killed_when(agent, lambda: agent.messages)
    agent.released = True
    assert [question.kind for question in signoff.resume("r1").questions] == ["unknown_effect"]
    assert len(agent.messages) == 1


def test_a_lost_reply_is_sent_again_only_on_a_persons_word_and_under_the_same_id(agent):
    agent.act(quotes).meddle = failing("SendMessage", 502, served=True, times=1)
    result = start(team := team_of(agent))
    assert (result.questions[0].kind, len(agent.messages)) == ("unknown_effect", 1)
    assert answer(result, team, "retry").status == "complete"
    first, second = agent.messages
    assert first.message_id == second.message_id


@pytest.mark.parametrize(("status", "effects"), [(502, "idempotent"), (429, "unsafe")])
def test_a_send_that_is_safe_to_repeat_is_repeated(agent, status, effects):
    agent.act(quotes).meddle = failing("SendMessage", status, times=1)
    assert start(team_of(agent, effects=effects)).status == "complete"


@pytest.mark.parametrize(("call", "status"), [("card", 503), ("SendMessage", 401)])
def test_a_brief_that_never_arrived_is_in_no_doubt(agent, call, status):
    agent.act(quotes).meddle = failing(call, status, times=1)
    result = start(team := team_of(agent))
    assert result.stop_reason == "error" and f"HTTP {status}" in result.reason
    assert signoff.resume(result.run, team=team).status == "complete"


def test_a_short_outage_is_ridden_out_and_a_long_one_suspends(agent):
    agent.act(quotes).meddle = failing("GetTask", 500, times=1)
    team = team_of(agent)
    assert start(team).status == "complete"

    agent.act(quotes_once_released).meddle = failing("GetTask", 503)
    result = start(team)
    assert result.stop_reason == "error" and "Its task is kept" in result.reason
    agent.meddle, agent.released = None, True
    assert signoff.resume(result.run, team=team).status == "complete"
    assert (len(agent.messages), agent.canceled) == (1, [])


@pytest.mark.parametrize(("effects", "sent"), [("unsafe", 0), ("none", 1)])
def test_a_task_that_the_agent_forgot_is_a_failed_attempt(agent, effects, sent):
    result = start(team := team_of(agent.act(asks), effects=effects))
    agent.act(quotes)
    assert answer(result, team, "The second.").coverage.accepted == len(agent.messages) == sent


def test_each_answer_goes_once_to_the_same_task(agent):
    async def asks_and_dawdles(turn):
        await asyncio.sleep(0.1)  # meanwhile the task still shows the last question
        await asks(turn)

    result = start(team := team_of(agent.act(asks_and_dawdles)))
    assert result.questions[0].text == "reader, on doc1, asks: Which lease?"
    assert signoff.resume(result.run, team=team).questions == result.questions
    again = answer(result, team, "The long one.")
    assert [question.id for question in again.questions] == ["q2"]
    done = answer(again, team, "The second.")
    assert (done.status, done.items[0].attempts) == ("complete", 1)
    assert [one.parts[0].text for one in agent.messages[1:]] == ["The long one.", "The second."]
    assert len({(one.task_id, one.context_id) for one in agent.messages}) == 1


@pytest.mark.parametrize("served", [True, False])
def test_an_answer_whose_reply_is_lost_arrives_exactly_once(agent, served):
    result = start(team := team_of(agent.act(asks)))
    agent.meddle = failing("SendMessage", 502, served=served, times=1)
    assert answer(result, team, "The long one.").stop_reason == "error"
    assert [question.id for question in signoff.resume("r1", team=team).questions] == ["q2"]
    assert [one.parts[0].text for one in agent.messages[1:]] == ["The long one."]


def test_an_answer_that_the_agent_refuses_is_asked_for_again(agent):
    async def refuses(call, serve):
        error = {"code": -32602, "message": "Give a number."}
        return call == "SendMessage" and JSONResponse({"jsonrpc": "2.0", "id": 1, "error": error})

    result = start(team := team_of(agent.act(asks)))
    agent.meddle = refuses
    again = answer(result, team, "Any.")
    assert "Give a number" in again.questions[0].text
    agent.meddle = None
    assert answer(again, team, "The second.").status == "complete"


def test_a_fork_has_a_remote_task_of_its_own(agent):
    parent = start(team := team_of(agent.act(asks), effects="none"))
    fork = Ledger().fork(parent.run, answers={"q1": "The second."})
    assert signoff.resume(fork, team=team).status == "complete"
    first, *others = (message.task_id for message in agent.messages)
    assert len(others) == 2 and first not in others and agent.canceled == []


def test_authorization_is_a_question_that_takes_no_credential(agent, monkeypatch):
    agent.act(needs_authorization)
    monkeypatch.setenv("PASS", "made-up-token-1")
    result = start(team := fanout(Worker(a2a={"url": agent.url, "token_env": "PASS"})))
    assert "Sign in." in result.questions[0].text
    with pytest.raises(signoff.SignoffError, match="approve or deny"):
        answer(result, team, "made-up-token-2")
    monkeypatch.setenv("PASS", "made-up-token-2")
    assert answer(result, team, "approve").status == "complete"
    assert agent.requests[-1].headers["Authorization"] == "Bearer made-up-token-2"
    assert "made-up-token" not in str(events(result))


def test_a_denied_authorization_cancels_the_task(agent):
    result = start(team := team_of(agent.act(needs_authorization)))
    assert answer(result, team, "deny").stop_reason == "risk_blocked"
    assert agent.canceled == [agent.messages[0].task_id] and len(agent.messages) == 1


def test_a_cancel_is_passed_on_and_recorded(agent):
    team = team_of(agent.act(quotes_once_released))
    result = while_running(team, lambda: "GetTask" in agent.calls, lambda _: Ledger().cancel("r1"))
    assert (result.stop_reason, agent.canceled) == ("canceled", [agent.messages[0].task_id])
    assert Ledger().content(events(result, "step_finished")[-1].value) == "canceled"
    assert events(result)[-1].type == "run_stopped"


def test_a_cancel_of_a_blocked_run_is_passed_on_and_a_takeover_is_not(agent):
    result = start(team_of(agent.act(asks)))
    Ledger().takeover(result.run)
    assert agent.canceled == []
    Ledger().cancel(result.run)
    assert agent.canceled == [agent.messages[0].task_id]


def test_a_cancel_in_mid_send_waits_for_the_id(agent):
    async def slow(call, serve):
        await serve()
        while call == "SendMessage" and not any(
            entry.event.type == "stop_requested" for entry in Ledger().events("r1")
        ):
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.3 * (call == "SendMessage"))

    agent.act(quotes_once_released).meddle = slow
    while_running(team_of(agent), lambda: agent.messages, lambda _: Ledger().cancel("r1"))
    assert agent.canceled == [agent.messages[0].task_id]


def test_a_cancel_that_does_not_get_through_says_so(agent, caplog):
    agent.act(quotes_once_released).meddle = failing("CancelTask", 503)
    stop = lambda _: Ledger().cancel("r1")  # noqa: E731
    result = while_running(team_of(agent), lambda: "GetTask" in agent.calls, stop)
    assert result.stop_reason == "canceled" and "may still be running" in caplog.text


def test_an_interrupt_leaves_the_task_running(agent):
    team = team_of(agent.act(quotes_once_released))
    result = while_running(team, lambda: "GetTask" in agent.calls, lambda run: run.cancel())
    assert "interrupted" in result.reason
    agent.released = True
    assert signoff.resume("r1", team=team).status == "complete"
    assert (len(agent.messages), agent.canceled) == (1, [])


@pytest.mark.parametrize("nested", [False, True])
def test_a_timeout_cancels_the_task_and_asks_nothing(agent, nested):
    agent.act(quotes_once_released)
    kind = {"team": team_of(agent)} if nested else {"a2a": agent.url}
    result = start(fanout(Worker(**kind, timeout=1.5)))
    assert (result.status, result.questions) == ("failed", [])
    assert agent.canceled == [agent.messages[0].task_id]


def test_a_quorum_cancels_the_rest(agent):
    def local(brief):
        until(lambda: "GetTask" in agent.calls)
        return honest(brief)

    workers = {"far": Worker(a2a=agent.act(quotes_once_released).url), "near": safe(local)}
    result = signoff.run("When?", items(2), team=Team(topology="fanout", workers=workers, quorum=1))
    assert (result.coverage.accepted, agent.canceled) == (1, [agent.messages[0].task_id])


def test_a_hedge_cancels_the_slower_copy(agent):
    async def slow_at_first(turn):
        await (quotes if agent.messages[1:] else quotes_once_released)(turn)

    worker = Worker(a2a=agent.act(slow_at_first).url, effects="none")
    assert start(fanout(worker, hedge=0.1)).status == "complete"
    assert agent.canceled == [agent.messages[0].task_id]


def test_a_waived_task_is_canceled_on_the_resume(agent):
    result = start(team := team_of(agent.act(asks)))
    Ledger().waive(result.run, "doc1", "Not needed.")
    signoff.resume(result.run, team=team)
    assert agent.canceled == [agent.messages[0].task_id]


def test_a_served_signoff_team_is_a_worker_whose_questions_reach_us(tmp_path, monkeypatch):
    with in_thread(team_file(tmp_path), tmp_path) as served:
        monkeypatch.setenv("PASS", served.token)
        team = fanout(Worker(a2a={"url": served.url, "token_env": "PASS"}))
        result = signoff.run("When?", [Item(id="doc1", text="ask 2")], team=team)
        for part, year in enumerate(["2030", "2031"], 1):
            assert result.questions[0].text.endswith(f"Which year, part {part}?")
            result = answer(result, team, year)
    assert (result.status, result.items[0].result) == ("complete", "2031")
    assert (result.spent.remote_tasks, result.spent.self_reported) == (1, 1)
