"""Scoring cells against a table of answers. Every lease here is made up."""

import json
import re
from pathlib import Path

import pytest

from signoff import SignoffError, Worker
from signoff.evals import evaluate, page, saved
from signoff.testing import ScriptedModel
from support import MET, cli, fanout, finds_nothing, rereads, write

FIELDS = ["end:date", "rent:money", "parties:list", "pets:boolean"]
LEASES = {
    "a": "Elm, L.L.C. lets to R.J. Oak & Co. until 30 June 2027 at $2,400. Dogs are welcome.",
    "b": "Ash Ltd lets to Yew. Fir is the agent. Signed 1 May 2020, it ends 2 May 2030. Rent $900.",
}
FOUND = {
    "a": ["2027-06-30", 2400, ["R.J. Oak & Co.", "Elm, L.L.C."], True],
    "b": ["2030-05-02", 950, ["Yew", "Fir"], None],
}
GOLD = {
    "a": ["June 30, 2027", "$2,400.00", ["Elm LLC", "r. j. oak and co"], True],
    "b": [None, 900, ["Ash Ltd", "Yew"], None],
}


def row(values):
    return dict(zip(["end", "rent", "parties", "pets"], values, strict=True))


def reader(found=FOUND):
    def work(request):
        name = re.search(r'id="docs/(\w)', request.messages[1].text)[1]
        quote = {"source": f"docs/{name}.txt", "quote": LEASES[name]}
        return {"result": row(found[name]), "evidence": [quote]}

    return ScriptedModel(work=work, reread=rereads(pets=True), search=finds_nothing)


def tasks(answers=None, **keys):
    for name, text in LEASES.items():
        write(f"set/docs/{name}.txt", text)
    answers = answers or [{"file": f"docs/{name}.txt", **row(GOLD[name])} for name in GOLD]
    write("set/answers.jsonl", "\n".join(map(json.dumps, answers)))
    return write("set/t.jsonl", json.dumps({"goal": "Terms?", "answers": "answers.jsonl", **keys}))


def counts(figures):
    shares = figures.precision, figures.yield_, figures.absence_precision, figures.open
    return [share and (share.count, share.of) for share in shares]


def test_cells_are_scored_overall_by_column_and_by_support_even_in_a_missing_item():
    report = evaluate(tasks(), fields=FIELDS, model=reader(), thresholds={"cells.yield": 0.8})
    assert counts(report.cells) == [(6, 8), (6, 8), (1, 1), (1, 8)]
    assert {name: counts(one) for name, one in report.cells.by_column.items()} == {
        "end": [(1, 2), (1, 1), None, (0, 2)],
        "rent": [(1, 1), (1, 2), None, (1, 2)],
        "parties": [(3, 4), (3, 4), None, (0, 2)],
        "pets": [(1, 1), (1, 1), (1, 1), (0, 2)],
    }
    assert {name: counts(one) for name, one in report.cells.by_support.items()} == {
        "copied": [(5, 7), (5, 8), None, None],
        "judged": [(1, 1), (1, 8), None, None],
        "searched": [None, None, (1, 1), None],
    }
    assert [(one.accepted, one.right) for one in report.trials[0].items.values()] == [
        ("answer", True),
        (None, False),
    ]
    assert report.missed == ["cells.yield is 0.75, below the threshold of 0.8."]
    assert saved("e1").cells == report.cells
    assert "<td>column parties</td><td>75%, 3 of 4</td>" in page.render(report).decode()


def test_the_command_prints_the_cells_and_its_json_has_each_one():
    evaluate(tasks(), fields=FIELDS, model=reader())
    assert re.search(r"support copied +71%, 5 of 7", cli("eval", "--id", "e1").stdout)
    report = json.loads(cli("eval", "--id", "e1", "--json").stdout)
    assert report["cells"]["by_column"]["rent"]["yield"]["count"] == 1
    assert report["trials"][0]["cells"][5] == {
        "item": "docs/b.txt",
        "column": "rent",
        "status": "open",
        "support": None,
        "value": 950,
        "expected": 900,
        "given": 1,
        "labelled": 1,
        "right": 0,
    }


def test_an_entry_counts_once_and_the_best_pairing_is_found():
    found = FOUND | {
        "a": [None, None, ["Elm, L.L.C. lets to R.J. Oak", "Elm, L.L.C.", "Elm"], None]
    }
    file = tasks([{"file": "docs/a.txt", "parties": ["Elm", "Oak"]}], match="contains")
    report = evaluate(file, fields=FIELDS, model=reader(found))
    assert counts(report.cells) == [(2, 3), (2, 2), None, (0, 1)]


def test_an_item_with_no_cells_is_open_and_a_false_empty_is_counted():
    def work(request):
        return (
            {"status": "failed"} if "Elm" in request.messages[1].text else {"nothing_found": True}
        )

    report = evaluate(tasks(), fields=FIELDS, model=ScriptedModel(work=work, search=finds_nothing))
    assert counts(report.cells) == [None, (0, 8), (2, 4), (4, 8)]


def test_answers_for_rows_with_one_key_score_a_plain_result():
    write("rows.csv", "text\nIt ends on 30 June 2027.\nIt is let.\n")
    write("answers.csv", "Row,answer\n2,\n1,2027-06-30\n")

    def work(request):
        if "June" not in request.messages[1].text:
            return {"nothing_found": True}
        return {"result": "30 June 2027", "evidence": [{"quote": "It ends on 30 June 2027."}]}

    task = {"goal": "When?", "rows": "rows.csv", "answers": "answers.csv"}
    report = evaluate([task], model=ScriptedModel(work=work, search=finds_nothing))
    assert counts(report.cells) == [(1, 1), (1, 1), (1, 1), (0, 2)]
    assert (report.precision.rate, report.absence_precision.rate, report.successes) == (1, 1, 1)


def test_a_team_and_its_baseline_get_the_columns_and_unasked_answers_are_named(caplog):
    file = tasks([{"file": "docs/a.txt", "End": "2027-06-30", "notes": "none"}])
    reply = {"result": {"end": "2027-06-30"}, "evidence": [{"quote": LEASES["a"]}]}
    model = ScriptedModel(work=lambda _: reply, accept=lambda _: MET)
    report = evaluate(file, team=fanout(Worker()), fields=FIELDS[:1], model=model, baseline=True)
    assert counts(report.cells)[0] == counts(report.baseline.cells)[0] == (1, 1)
    assert "no column has that name: notes" in caplog.text


@pytest.mark.parametrize(
    ("answers", "keys", "message"),
    [
        ([{"name": "a", "end": None}], {}, "Give each row a `file`, `row` or `item`"),
        ([{"file": "docs/a.txt"}], {}, "data row 1 needs"),
        ([{"file": "docs/c.txt", "end": None}], {"files": "docs"}, "row 1 names 'docs/c.txt'"),
        ([{"file": "docs/a.txt", "end": None}] * 2, {"files": "docs"}, "row 2 is the second"),
        ([{"file": "docs/a.txt", "fee": 1}], {}, "answers for fee, and the columns are end"),
        ([{"row": 1, "end": None}], {}, "give `files` or `rows`"),
        (None, {"files": ["docs", "answers.jsonl"]}, "its files include its `answers`"),
    ],
)
def test_wrong_answers_are_refused_before_anything_is_spent(answers, keys, message):
    with pytest.raises(SignoffError, match=message):
        evaluate(tasks(answers, **keys), fields=FIELDS, model=ScriptedModel())


def test_answers_with_several_keys_need_columns():
    with pytest.raises(SignoffError, match="Ask for them with --field"):
        evaluate(tasks(), model=ScriptedModel())


def test_an_eval_does_not_resume_with_other_answers_or_columns():
    evaluate(file := tasks(), fields=FIELDS, model=reader(), id="e")
    with pytest.raises(SignoffError, match="cannot be resumed"):
        evaluate(file, fields=[*FIELDS[1:], "end:text"], model=reader(), id="e")
    (answers := Path("set/answers.jsonl")).write_text(answers.read_text().replace("900", "950"))
    with pytest.raises(SignoffError, match="has changed"):
        evaluate(file, fields=FIELDS, model=reader(), id="e")
