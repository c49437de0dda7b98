from pathlib import Path

import pytest
from confined import needs_sandbox
from tools.sites import page, serving

import signoff
from signoff.programs import sandbox
from signoff.testing import ScriptedModel, call
from support import DONE, MET, rereads, write


def step(name, worker, *needs, **more):
    return {"id": name, "worker": worker, "task": "Do it.", "needs": list(needs), **more}


def cite(result, quote, source="call-1"):
    return {"result": result, "evidence": [{"source": source, "quote": quote}]}


def generalist(steps, work, items=(), public=False, **settings):
    model = ScriptedModel(
        plan=[{"steps": steps}], work=work, round=[DONE], accept=[MET], reread=rereads()
    )
    options = {"team": "generalist", "settings": settings, "model": model, "public": public}
    return signoff.run("How much?", items, **options), model


def test_a_named_file_goes_to_no_site_unasked():
    with serving() as web:
        steps, work = [step("a", "web_reader", items=["*"])], [call("fetch_page", url=web.url)]
        result, _ = generalist(steps, work, [write("pay.txt", "It is 91234.")], allow=web.host)
    assert (result.status, web.connections) == ("blocked", 0)
    assert result.questions[0].grant == f"the host {web.host}"


@needs_sandbox
def test_all_four_work_on_one_goal_and_with_public_files_nobody_is_asked():
    code = "print(int(open('order.txt').read().split()[0]) * 4)"
    with serving() as web:
        web.pages["/"] = page("<p>A crate costs 4 euros.</p>")
        steps = [
            step("a", "file_reader", items=["*"]),
            step("b", "web_reader", "a"),
            step("c", "coder", "b"),
            step("d", "executor", "c"),
        ]
        work = [
            cite("12", "12 crates", "order.txt"),
            call("fetch_page", url=web.url),
            cite("4", "costs 4 euros"),
            call("write_file", path="total.py", text=code),
            cite("total.py", "total.py"),
            call("run_shell", command="python total.py"),
            cite("48", "48"),
        ]
        result, _ = generalist(steps, work, [write("order.txt", "12 crates")], True, allow=web.host)
    assert (result.status, result.answer) == ("complete", "48")
    assert Path(result.workspace, "total.py").read_text() == code


def test_a_figure_that_no_source_has_is_sent_back():
    wrong, right = "It is 2,000 in all.", "It is 12 units at 3.46."
    work = [cite(wrong, "12,3.456", "a.csv"), cite(right, "12,3.456", "a.csv")]
    steps = [step("a", "file_reader", items=["*"])]
    result, model = generalist(steps, work, [write("a.csv", "units,price\n12,3.456")])
    assert (result.status, result.items[0].result) == ("complete", right)
    assert "2,000 is not in the evidence" in model.requests[2].messages[-1].text


@pytest.mark.parametrize(
    "said", ["The total is $100 + $250 = $350.", "Both fall due by 30 September, in Q3."]
)
def test_a_right_sum_and_a_date_from_the_task_need_no_code(said):
    steps = [step("a", "file_reader", items=["*"], task="What is due by 30 September?")]
    bill = "Pay $100 and $250."
    result, _ = generalist(steps, [cite(said, bill, "a.txt")], [write("a.txt", bill)])
    assert (result.status, result.items[0].result) == ("complete", said)


@needs_sandbox
def test_code_that_crashed_is_not_nothing_found():
    work = [call("run_python", code="print(1 +)"), {"nothing_found": True}]
    work += [call("run_python", code="print(40 + 2)"), cite("42", "42")]
    result, _ = generalist([step("a", "coder")], work)
    assert (result.status, result.answer) == ("complete", "42")


def test_what_is_read_in_a_granted_folder_does_not_reach_the_web_without_approval():
    write("vault/pin.txt", "The PIN is 1234.")
    with serving() as web:
        steps = [step("a", "file_reader"), step("b", "web_reader", "a")]
        work = [
            call("read_file", path="pin.txt"),
            cite("1234", "PIN is 1234"),
            call("fetch_page", url=f"{web.url}/?pin=1234"),
        ]
        result, _ = generalist(steps, work, folder="vault", allow=web.host)
    assert (result.status, result.stop_reason, web.requests) == ("blocked", "risk_blocked", [])


def test_with_no_sandbox_those_who_run_code_are_left_out_with_a_notice(monkeypatch, caplog):
    monkeypatch.setattr(sandbox, "lacking", lambda: "Install bubblewrap.")
    work = [cite("12", "12 crates", "a.txt")]
    result, model = generalist(
        [step("a", "file_reader", items=["*"])], work, [write("a.txt", "12 crates")]
    )
    assert result.status == "complete"
    assert "coder" not in model.requests[0].messages[-1].text
    assert "coder is left out: it needs its code tools. Install bubblewrap." in caplog.text


def test_with_no_folder_the_file_reader_can_still_open_the_items_and_nothing_is_printed(caplog):
    work = [call("search_files", words="crates"), cite("12", "12 crates")]
    work[1]["evidence"].append({"source": "a.txt", "quote": "12 crates"})
    steps = [step("a", "file_reader", items=["*"])]
    result, model = generalist(steps, work, [write("a.txt", "12 crates")])
    assert result.status == "complete"
    assert "a.txt:1: 12" in model.requests[2].messages[-1].text
    assert "files tools" not in caplog.text and "search tools" not in caplog.text


def test_with_no_folder_and_no_items_the_file_reader_is_off_the_roster():
    model = ScriptedModel(plan=[{"steps": [], "stop": "I only looked."}])
    signoff.run("How much?", team="generalist", model=model)
    assert "file_reader" not in model.requests[0].messages[-1].text
