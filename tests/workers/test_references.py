"""Large things travel by reference."""

import re
from pathlib import Path

import pytest
from confined import needs_sandbox, pipeline

from signoff import Item, Team, Tool, Worker, run
from signoff.testing import ScriptedModel, call
from support import events, fanout, finds_nothing, safe, write

SALES = "id,amount\n" + "".join(f"{n},{n * 7 % 1000}\n" for n in range(1, 3001))
TOTAL = sum(n * 7 % 1000 for n in range(1, 3001))
ADD_UP = "import csv; print(sum(int(row['amount']) for row in csv.DictReader(open({!r}))))"
LEASE = "Nothing of note is in this clause.\n" * 1000 + "The lease ends in 2031.\n"
NOTHING = {"nothing_found": True}


def adds_up(request):
    """Runs code on the last path that it was given, and reports what that printed."""
    if printed := re.search(r"Result of (call-\d+):\nExit status 0.\n(\d+)", told(request)):
        return {
            "result": int(printed[2]),
            "evidence": [{"source": printed[1], "quote": printed[2]}],
        }
    *_, path = re.findall(r"(?:file is|open .*? at) (\S+)[.,]", told(request))
    return call("run_python", code=ADD_UP.format(path))


def told(request):
    return request.messages[-1].text


def longest(model):
    return max(sum(len(one.text) for one in request.messages) for request in model.requests)


def read_lease(*replies, **keys):
    write("lease.txt", LEASE)
    model = ScriptedModel(work=replies, search=finds_nothing)
    reader = Worker(tools=["files"], **{"attempts": 1} | keys)
    return run("When?", ["lease.txt"], team=fanout(reader), model=model).items[0], model


@needs_sandbox
@pytest.mark.parametrize("item", ["data/sales.csv", Item(id="../sales", text=SALES)])
def test_code_opens_a_large_item_and_what_it_prints_is_copied(item):
    write("data/sales.csv", SALES)
    model = ScriptedModel(work=adds_up)
    (row,) = run("Add up.", [item], team=fanout(Worker(tools=["code"])), model=model).items
    assert (row.status, row.result, row.cells["result"].support) == ("accepted", TOTAL, "copied")
    assert len(model.requests) == 2 and longest(model) < 2500
    assert "id,amount\n1,7\n" in told(model.requests[0])


@needs_sandbox
def test_code_opens_a_large_input_and_the_workspace_takes_its_labels():
    source = safe(lambda brief: {"result": SALES}, checks=[lambda *_: True], labels=["untrusted"])
    model = ScriptedModel(work=adds_up)
    result = run("Add up.", team=pipeline(source=source, coder=Worker(tools=["code"])), model=model)
    assert (result.answer, longest(model) < 2500) == (TOTAL, True)
    (ran,) = (one for one in events(result, "step_started") if one.name == "run_python")
    assert ran.leaves == ["untrusted"]


@needs_sandbox
def test_nothing_is_written_for_code_that_has_not_been_approved():
    coder = Worker(tools=[{"use": "code", "approval": True}])
    model = ScriptedModel(work=adds_up)
    result = run("Add up.", [Item(id="sales", text=SALES)], team=fanout(coder), model=model)
    assert (result.status, [*Path(result.workspace).iterdir()]) == ("blocked", [])


@needs_sandbox
def test_code_opens_a_long_result_of_which_the_model_sees_both_ends():
    def download():
        return SALES

    def work(request):
        return adds_up(request) if request.messages[2:] else call("download")

    model = ScriptedModel(work=work)
    coder = Worker(tools=[Tool(python=download, effects="none"), "code"])
    assert run("Add up.", team=pipeline(coder=coder), model=model).answer == TOTAL
    assert re.search(r"(?s)id,amount\n.*\n3000,0\n", told(model.requests[1]))
    assert longest(model) < 6000


@needs_sandbox
def test_code_gets_the_text_of_a_converted_document_beside_its_file():
    write("sales.html", f"<pre>{SALES}</pre>")
    model = ScriptedModel(work=[{"status": "failed"}])
    run("Add up.", ["sales.html"], team=fanout(Worker(tools=["code"])), model=model)
    assert "is sales.html. Code can open its text at .signoff/" in told(model.requests[0])


@needs_sandbox
def test_a_file_that_the_code_never_opened_is_not_covered():
    write("a.csv", SALES)
    write("data.csv", SALES)
    report = {"result": TOTAL, "evidence": [{"source": "call-1", "quote": str(TOTAL)}]}
    model = ScriptedModel(work=[call("run_python", code=ADD_UP.format("data.csv")), report])

    async def together(ctx):
        return await ctx.delegate("sum", "coder", items=ctx.items)

    team = Team(
        topology=together, workers={"coder": Worker(tools=["code"], attempts=1)}, accept=[bool]
    )
    result = run("Add up.", ["a.csv", "data.csv"], team=team, model=model)
    assert result.status == "failed" and "only a preview of a.csv." in result.reason


@pytest.mark.parametrize(
    "calls",
    [
        [],
        [call("read_more", result="lease.txt", page=1)],
        [call("read_file", path="lease.txt", last_line=5)],
        [call("read_file", path="lease.txt")],
        [call("search_files", words="expires")],
    ],
)
def test_nothing_found_is_rejected_while_a_page_is_unread(calls):
    row, _ = read_lease(*calls, NOTHING)
    assert row.status == "missing" and "Read every page of" in row.reason


@pytest.mark.parametrize(
    "calls",
    [
        [call("read_more", result="lease.txt", page=page) for page in (1, 2, 3)],
        [call("read_file", path="./lease.txt")]
        + [call("read_more", result="call-1", page=page) for page in (2, 3)],
    ],
)
def test_nothing_found_is_accepted_once_every_page_is_read_over_two_attempts(calls):
    row, _ = read_lease(calls[0], NOTHING, *calls[1:], NOTHING, attempts=2)
    assert (row.status, row.nothing_found) == ("accepted", True)


def test_a_quote_from_the_preview_does_not_cover_the_item():
    words = "Nothing of note"
    row, _ = read_lease({"result": words, "evidence": [{"source": "lease.txt", "quote": words}]})
    assert row.status == "missing" and "only a preview" in row.reason


def test_words_read_from_an_items_file_are_cited_at_their_place_in_it():
    report = {"result": "2031", "evidence": [{"source": "call-1", "quote": "ends in 2031"}]}
    row, _ = read_lease(call("read_file", path="lease.txt", first_line=1000), report)
    assert [(one.source, one.where) for one in row.evidence] == [("lease.txt", "line 1001")]


@pytest.mark.parametrize(("tools", "settings"), [(None, {}), (["files"], {"small": True})])
def test_a_worker_with_no_such_tools_or_a_small_model_is_shown_the_whole(tools, settings):
    model = ScriptedModel(settings, work=[{"result": "2031", "quote": "The lease ends in 2031."}])
    run("When?", [Item(id="lease", text=LEASE)], team=fanout(Worker(tools=tools)), model=model)
    assert LEASE in told(model.requests[0])


def test_a_reviewer_is_shown_the_whole_draft():
    model = ScriptedModel(work=[{"result": "ship", "reason": "It is sound."}])
    writer = safe(lambda brief: {"result": LEASE}, reviewer="editor")
    team = pipeline(writer=writer, editor=Worker(tools=["files"]))
    assert run("Write a lease.", team=team, model=model).status == "complete"
    assert LEASE in told(model.requests[0])
