import re

import pytest

import signoff
from signoff import Team, Tool, Worker
from signoff.models.base import OVERFLOW
from signoff.testing import ScriptedModel
from support import fanout, finds_nothing, rereads, write

LINES = [f"Clause {n} says nothing of note." for n in range(1, 201)]


def read(work, lines=LINES, worker=None, nested=False):
    write("a.txt", "\n".join(lines))
    write("b.txt", "A short one.")

    def windowed(request):
        text = request.messages[-1].text
        return OVERFLOW if len(text) > 2500 else work(text)

    team = fanout(worker or Worker())
    team = Team(topology="pipeline", workers={"inner": Worker(team=team)}) if nested else team
    model = ScriptedModel(work=windowed, search=finds_nothing, reread=rereads(result="2"))
    return signoff.run("When?", ["a.txt", "b.txt"], team=team, model=model)


@pytest.mark.parametrize("nested", [False, True])
def test_coverage_counts_the_parts_and_every_line_is_in_one(nested):
    shown = []
    result = read(lambda text: shown.append(text) or {"nothing_found": True}, nested=nested)
    assert [item.parts for item in result.items] == [len(shown) - 1, 1]
    assert result.coverage.parts == len(shown) > 3
    assert all(line in "".join(shown) for line in LINES)


def test_any_three_lines_in_a_row_are_together_in_some_part():
    shown = []
    read(lambda text: shown.append(text) or {"nothing_found": True})
    passages = ("\n".join(LINES[n : n + 3]) for n in range(len(LINES)))
    assert all(any(passage in text for text in shown) for passage in passages)


@pytest.mark.parametrize("status", ["failed", "partial"])
def test_a_part_that_falls_short_makes_the_item_missing_and_is_named(status):
    def work(text):
        fell_short = {"status": status, "reason": "It is garbled."}
        return fell_short if "Clause 150 " in text else {"nothing_found": True}

    result = read(work)
    assert (result.coverage.missing, result.coverage.parts) == (["a.txt"], 1)
    named = re.search(r"a\.txt \(lines (\d+)-(\d+)\) was not read: It is", result.items[0].reason)
    assert 100 < int(named[1]) <= 150 <= int(named[2]) < 200


def test_equal_results_of_different_parts_are_merged_and_not_taken_for_one():
    def work(text):
        if "read in parts" in text:
            return {"result": "2"}
        found = [{"source": "a.txt", "quote": fee} for fee in re.findall(r"A fee of \d", text)]
        return {"result": "1", "evidence": found, "nothing_found": not found}

    item = read(work, ["A fee of 5.", *LINES, "A fee of 7."]).items[0]
    assert (item.result, [one.where for one in item.evidence]) == ("2", ["line 1", "line 202"])


def test_a_worker_whose_tools_have_effects_does_not_read_in_parts_and_says_why():
    def send(text: str):
        raise AssertionError

    result = read(lambda text: {"nothing_found": True}, worker=Worker(tools=[Tool(python=send)]))
    assert result.coverage.missing == ["a.txt"]
    assert "each part could repeat an effect" in result.items[0].reason
