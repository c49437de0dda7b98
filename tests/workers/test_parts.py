import json
import random
import re
from functools import partial

import pytest

import signoff
from signoff import Team, Tool, Worker
from signoff.core.chat import Message, Reply
from signoff.models.base import OVERFLOW
from signoff.testing import ScriptedModel
from support import MET, fanout, finds_nothing, rereads, write

LINES = [f"Clause {n} says nothing of note." for n in range(1, 201)]


def read(work, lines=LINES, worker=None, nested=False):
    write("a.txt", "\n".join(lines))
    write("b.txt", "A short one.")

    def windowed(request):
        text = request.messages[-1].text
        return OVERFLOW if len(request.messages[1].text) > 2500 else work(text)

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


@pytest.mark.parametrize("status", ["blocked", "partial", "failed"])
def test_a_part_that_only_lacks_the_answer_does_not_stop_the_item(status):
    def work(text):
        if "A fee of 7" in text:
            return {"result": "7", "evidence": [{"source": "a.txt", "quote": "A fee of 7"}]}
        if "A short one" in text or "may have what it lacks" in text:
            return {"nothing_found": True}
        return {"status": status, "reason": "Where is the fee?"}

    result = read(work, [*LINES, "A fee of 7."])
    assert (result.status, result.items[0].result) == ("complete", "7")


@pytest.mark.parametrize("risk", [False, True])
def test_a_part_s_real_question_or_risk_still_goes_to_a_person(risk):
    asked = []

    def work(text):
        if "Clause 100 " not in text:
            return {"nothing_found": True}
        asked.append(text)
        return {"status": "blocked", "reason": "Which clause counts?", "risk": risk}

    [question] = read(work).questions
    assert "Which clause counts?" in question.text
    assert (len(asked) == 1) == risk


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


# Merging by code


def fees_in(text, *, own_quotes):
    found = [*re.finditer(r"Fee \w+: (\d+)", text.rpartition("<item")[2])]
    if own_quotes:
        return {"result": [{"amount": int(one[1]), "quote": one[0]} for one in found]}
    evidence = [{"source": "a.txt", "quote": one[0]} for one in found]
    return {"result": [int(one[1]) for one in found], "evidence": evidence}


def list_of_fees(own_quotes):
    entry = {"type": "object", "properties": {"amount": {}, "quote": {}}} if own_quotes else {}
    return Worker(result={"type": "array", "items": entry})


@pytest.mark.parametrize("own_quotes", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_repeated_entry_counts_twice_and_one_in_an_overlap_once(own_quotes, seed):
    chance = random.Random(seed)
    amounts = [chance.randrange(1, 1 + 3 * 10**seed) for _ in range(300)]
    lines = [f"Fee due: {amount}" for amount in amounts]
    item = read(partial(fees_in, own_quotes=own_quotes), lines, list_of_fees(own_quotes)).items[0]
    assert item.parts > 1 and item.cells["result"].support == "copied"
    assert [one["amount"] if own_quotes else one for one in item.result] == amounts


def terms(text):
    found = dict(re.findall(r"The (\w+) is (\d+)", text.rpartition("<item")[2]))
    quotes = [{"field": name, "quote": f"The {name} is {found[name]}"} for name in found]
    return {"result": {name: found.get(name) for name in ("rent", "fee")}, "evidence": quotes}


TERMS = Worker(result={"type": "object", "properties": {"rent": {}, "fee": {}}})


def test_each_field_comes_from_the_part_that_has_it():
    item = read(
        terms, ["The rent is 900.", *LINES, "The fee is 7.", "The rent is 900."], TERMS
    ).items[0]
    assert item.result == {"rent": "900", "fee": "7"}
    assert [one.where for one in item.cells["rent"].evidence] == ["line 1", "line 203"]


def test_parts_that_disagree_leave_the_cell_open_with_both_values_and_are_not_read_again():
    item = read(
        terms, ["The rent is 900.", *LINES, "The fee is 7.", "The rent is 950."], TERMS
    ).items[0]
    rent, fee = item.cells.values()
    assert (item.status, item.attempts, rent.status, fee.support) == (
        "missing",
        1,
        "open",
        "copied",
    )
    assert "'900' and '950'" in rent.note and len(rent.evidence) == 2


def test_a_disagreement_outlasts_the_retry_of_another_cell():
    def work(text):
        said = terms(text)
        if "Feedback" in text:
            return {
                "result": {"fee": said["result"]["fee"]},
                "evidence": [one for one in said["evidence"] if one["field"] == "fee"],
            }
        return said | {"evidence": [*said["evidence"], {"field": "fee", "quote": "No such words"}]}

    item = read(
        work, ["The rent is 900.", *LINES, "The fee is 7.", "The rent is 950."], TERMS
    ).items[0]
    assert (item.attempts, item.cells["fee"].support) == (2, "copied")
    assert "'900' and '950'" in item.cells["rent"].note


def test_a_part_is_shown_the_opening_its_heading_and_its_tables_header():
    rows = [f"| {n} | {n * 3} |" for n in range(600)]
    lines = [
        "Lease of Orchard Ltd.",
        "",
        *LINES[:40],
        "",
        "Schedule 2",
        "",
        "| Year | Rent |",
        *rows,
    ]
    shown = []
    read(lambda text: shown.append(text) or {"nothing_found": True}, lines)
    (last,) = (text for text in shown if rows[-1] in text)
    assert all(words in last for words in ("Orchard Ltd", "Schedule 2", "| Year | Rent |"))


# Replies that are too long


def cut_off(text):
    return Reply(message=Message(role="assistant", text=text), finish="length")


def test_a_list_that_outgrows_the_reply_is_read_in_parts_and_nobody_asks_for_less():
    def work(request):
        reply = json.dumps(fees_in(request.messages[-1].text, own_quotes=True))
        return reply if len(reply) < 4000 else cut_off(reply[:4000])

    write("a.txt", "".join(f"Fee due: {n}\n" for n in range(300)))
    model = ScriptedModel(work=work, search=finds_nothing)
    (item,) = signoff.run("List.", ["a.txt"], team=fanout(list_of_fees(True)), model=model).items
    assert [one["amount"] for one in item.result] == list(range(300))
    assert not any("brief" in message.text for one in model.requests for message in one.messages)


@pytest.mark.parametrize("format", ["json", "text"])
def test_a_reply_with_no_source_to_split_is_continued(format):
    text = "".join(f"Line {n} of the poem.\n" for n in range(100)).strip()
    whole = json.dumps({"result": text}) if format == "json" else text

    def work(request):
        rest = whole.removeprefix(
            "".join(m.text for m in request.messages if m.role == "assistant")
        )
        return rest if len(rest) < 500 else cut_off(rest[:500])

    team = Team(topology="pipeline", workers={"poet": Worker(format=format)})
    model = ScriptedModel(work=work, judge=[MET], accept=[MET])
    assert signoff.run("Write.", team=team, model=model).answer == text


@pytest.mark.parametrize("left", [["Ann", "Bo"], ["Ann"]])
def test_entries_that_share_a_quote_in_the_overlap_are_each_kept_once(left):
    quote = "Ann and Bo both signed."

    def work(text):
        names = ["Bo", "ANN"] if "<context" in text else left
        return {"result": [{"name": name, "quote": quote} for name in names if quote in text]}

    entry = {"type": "object", "properties": {"name": {}, "quote": {}}}
    worker = Worker(result={"type": "array", "items": entry})
    item = read(work, [*LINES[:40], quote, *LINES[40:80]], worker).items[0]
    assert (item.parts, [one["name"] for one in item.result]) == (2, ["Ann", "Bo"])
