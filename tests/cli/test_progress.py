import re
import threading

import pytest

import signoff
from signoff import Team
from signoff.api.resume import resume_run
from signoff.api.run import wait
from signoff.api.start import PreparedRun, start_run
from signoff.cli import progress
from signoff.cli.status_line import StatusLine
from signoff.models import activity
from signoff.testing import ScriptedModel
from support import events, fanout, honest, items, safe


class Watcher:
    """The status line after each verdict, by a clock on which work takes 10 s and reuse none."""

    def __init__(self):
        self.now, self.lines = 0.0, []

    def watch(self, state, team):
        self.status = StatusLine(state, team, self.now)
        self.lines.append(self.status.text(self.now))

    def __call__(self, run, entry):
        is_verdict = entry.event.type == "attempt_judged"
        self.now += 10 * (is_verdict and not entry.event.reused)
        self.status.count(entry.event, self.now)
        self.lines += [self.status.text(self.now)] * is_verdict


def watched(count, **options):
    options["on_event"] = watcher = Watcher()
    wait(start_run(PreparedRun.of("When?", items(count), options), watcher.watch))
    return watcher


def test_a_fan_out_shows_its_pace_its_spend_and_the_time_left():
    reply = {"result": "Lease", "evidence": [{"quote": "Lease"}]}
    model = ScriptedModel({"price": {"input": 10, "output": 10}}, work=lambda _: reply)
    lines = watched(30, team=fanout(signoff.Worker(), concurrency=1), model=model).lines
    assert lines[0] == "0 of 30 done, 0 s so far"
    assert re.fullmatch(
        r"6 of 30 done, [\d,]+ tokens, \$0\.0\d+, 6\.0 a minute, about 4 min left", lines[6]
    )
    assert f"30 of 30 done, {signoff.Ledger().result('r1').spent.tokens:,} tokens" in lines[-1]
    assert lines[-1].endswith("6.0 a minute, 5 min so far")


def test_there_is_no_pace_until_the_first_wave_has_ended():
    lines = watched(12, team=fanout(safe(honest), concurrency=4)).lines
    assert ["left" in line for line in lines[:5]] == [False] * 4 + [True]


def test_a_resume_counts_the_earlier_work_but_not_in_its_pace():
    team = fanout(safe(honest), concurrency=1)
    signoff.run("When?", items(9), team=team, budget={"dispatches": 5})
    options = {"team": team, "budget": {"dispatches": 9}, "on_event": (watcher := Watcher())}
    wait(resume_run("r1", options, watcher.watch))
    assert watcher.lines[:2] == [
        "5 of 9 done, 0 s so far",
        "6 of 9 done, 6.0 a minute, about 30 s left",
    ]


def test_reused_items_do_not_count_in_the_pace():
    team = fanout(safe(honest), concurrency=1)
    signoff.run("When?", items(5), team=team)
    lines = watched(9, team=team, reuse="r1").lines
    assert lines[6] == "6 of 9 done (5 reused), 6.0 a minute, up to 30 s left"


def test_an_item_that_fails_is_done_once():
    team = fanout(safe(lambda _: {"result": "made up"}, attempts=2), concurrency=1)
    assert watched(2, team=team).lines[-1].startswith("2 of 2 done (2 not accepted)")


@pytest.mark.parametrize(
    "team",
    [
        Team(topology="pipeline", workers={"a": safe(honest), "b": safe(honest)}),
        fanout(safe(honest), quorum=2, concurrency=1),
    ],
)
def test_no_time_is_promised_where_the_work_to_come_is_not_known(team):
    lines = watched(3, team=team).lines
    assert lines[2:] and all(line.endswith("so far") for line in lines)


def test_the_time_left_grows_while_nothing_ends():
    team = fanout(safe(honest), concurrency=1)
    status = watched(9, team=team, budget={"dispatches": 3}).status
    assert status.text(35).endswith("about 55 s left")
    assert status.text(400).endswith("about 8 min left")


def test_a_pipe_gets_plain_lines_while_a_task_is_slow_and_the_ledger_gets_nothing(monkeypatch):
    def slow(brief):
        with activity.doing("reading"):
            assert said.wait(30)
        return honest(brief)

    def say(text, style=""):
        lines.append(text)
        if "reading" in text:
            said.set()

    lines, said, shown = [], threading.Event(), progress.Progress()
    monkeypatch.setattr(progress, "SECONDS_IN_A_PIPE", 0.01)
    monkeypatch.setattr(progress, "say", say)
    prepared = PreparedRun.of("When?", items(1), {"team": fanout(safe(slow)), "on_event": shown})
    with shown.shown():
        result = wait(start_run(prepared, shown.watch))
    assert any(re.fullmatch(r"0 of 1 done, \d+ s so far; reading", line) for line in lines)
    assert len(events(result)) == len(
        events(signoff.run("When?", items(1), team=fanout(safe(honest))))
    )
