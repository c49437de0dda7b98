import json
from pathlib import Path

import pytest
from pdfs import lines, pdf
from tools.sites import page, serving

import signoff
from signoff.testing import ScriptedModel, call
from support import MET, events, finds_nothing, rereads, write

TREES, PRESS = "The orchard has 340 trees.", "The press takes 800 kg an hour."
QUESTIONS = {"questions": ["How many trees?", "How fast is the press?"]}
CLAIMS = [{"cites": [1], "text": "It has 340 trees."}, {"cites": [2], "text": PRESS}]


def searching(look, claims=CLAIMS, verdict=MET):
    """Each searcher makes one call for its own question, and quotes what it needs from that."""

    def work(request):
        asked, last = request.messages[1].text, request.messages[-1]
        if is_writer(request):
            return {"result": claims}
        topic, fact = ("trees", TREES) if "task: How many" in asked else ("press", PRESS)
        if last.role != "tool":
            return look(topic)
        if fact not in last.text:
            return {"nothing_found": True}
        return {"result": f"It says: {fact}", "evidence": [{"quote": fact}]}

    return scripted(work, judge=lambda _: verdict)


def scripted(work, judge=lambda _: MET, search=finds_nothing, **settings):
    checks = {"reread": rereads(), "search": search, "accept": lambda _: MET}
    return ScriptedModel(settings, questions=[QUESTIONS], work=work, judge=judge, **checks)


def is_writer(request):
    return "You write a report" in request.messages[0].text


def research(model, items=(), **settings):
    return signoff.run("Tell me.", items, team="research", settings=settings, model=model)


def in_notes(topic):
    return call("read_file", path=f"{topic}.md")


@pytest.fixture
def notes():
    write("notes/trees.md", TREES)
    write("notes/press.md", PRESS)
    return "notes"


def test_searchers_use_the_web_and_each_claim_cites_its_page():
    with serving() as web:
        hits = json.dumps({"results": [{"url": web.url, "title": "Farm", "content": PRESS}]})
        path = "/trees" * 50
        web.pages = {path: page(f"<p>{TREES}</p>"), "/search": page(hits, "application/json")}
        calls = {
            "trees": call("fetch_page", url=web.url + path),
            "press": call("search_web", query="press"),
        }
        result = research(searching(calls.get), search=web.url, allow=web.host)
    assert (result.status, result.questions) == ("complete", [])
    assert result.answer.startswith(f"It has 340 trees. [1] {PRESS} [2]\n")
    assert f'1. {web.url}{path}: "{TREES}"' in result.answer


def test_searchers_use_a_folder_and_no_notice_names_the_web(notes, caplog):
    result = research(searching(in_notes), folder=notes)
    assert result.status == "complete"
    assert f'2. press.md: "{PRESS}"' in result.answer
    assert not caplog.text


def test_a_quote_from_a_document_in_the_folder_names_its_page():
    Path("notes").mkdir()
    Path("notes/farm.pdf").write_bytes(pdf(lines(["Farm"]), lines([TREES]), lines([PRESS])))
    looks = {"trees": {}, "press": {"first_line": 2}}
    model = searching(lambda topic: call("read_file", path="farm.pdf", **looks[topic]))
    sources = research(model, folder="notes").answer.partition("## Sources\n\n")[2]
    assert sources == f'1. farm.pdf, page 2: "{TREES}"\n2. farm.pdf, page 3: "{PRESS}"'


def test_findings_that_outgrow_a_prompt_are_condensed_and_still_cited_by_their_files():
    fact = "The orchard has " + "very " * 400 + "many trees."

    def work(request):
        if not is_writer(request):
            return {"result": {"q1": fact, "q2": None}, "evidence": [{"quote": fact}]}
        is_note = "into notes" in request.messages[-1].text
        return {"result": [{"text": "It has many trees.", "cites": [1, 2] if is_note else [2]}]}

    for number in range(40):
        write(f"farms/{number:02}.txt", fact)
    model = scripted(work)
    result = research(model, ["farms"])
    assert (result.status, result.coverage.accepted) == ("complete", 40)
    assert max(len(one.messages[-1].text) for one in model.requests) < 80_000
    assert result.answer.startswith("It has many trees. [1][2]\n")
    assert f'1. farms/14.txt, line 1: "{fact}"' in result.answer
    assert "from notes on 40 quotes" in result.unresolved[1]


def test_the_web_and_a_private_folder_together_need_no_approval(notes):
    with serving() as web:
        web.pages = {"/search": page('{"results": []}', "application/json")}
        both = searching(lambda topic: [in_notes(topic), call("search_web", query=topic)][::-1])
        result = research(both, folder=notes, search=web.url)
    assert (result.status, events(result, "question_asked")) == ("complete", [])
    assert len(web.requests) == 2


def test_each_given_file_answers_all_the_questions_and_what_it_lacks_can_be_cited(notes):
    def work(request):
        if is_writer(request):
            lack = {"text": "The press's note does not count them.", "cites": [3]}
            return {"result": [{"cites": [2], "text": TREES}, lack]}
        field, fact = ("q1", TREES) if TREES in request.messages[-1].text else ("q2", PRESS)
        result = {"q1": None, "q2": None, field: fact}
        return {"result": result, "evidence": [{"field": field, "quote": fact}]}

    result = research(scripted(work), [notes])
    assert (result.status, result.coverage.accepted, result.unresolved) == ("complete", 2, [])
    assert result.answer == (
        f"{TREES} [1] The press's note does not count them. [2]\n\n## Sources\n\n"
        f'1. notes/trees.md, line 1: "{TREES}"\n'
        "2. No answer was found in notes/press.md to: How many trees?"
    )


def test_the_writer_is_shown_a_readers_caveat_as_unchecked(notes):
    def work(request):
        if is_writer(request):
            return {"result": CLAIMS[:1]}
        evidence, caveats = (
            [{"field": "q1", "quote": TREES}],
            [{"field": "q1", "note": "It is only a draft."}],
        )
        return {"result": {"q1": TREES, "q2": None}, "evidence": evidence, "notes": caveats}

    model = scripted(work)
    assert research(model, ["notes/trees.md"]).status == "complete"
    [written] = [one.messages[-1].text for one in model.requests if is_writer(one)]
    assert "Not checked, but noted by whoever read notes/trees.md: It is only a draft." in written


def test_a_question_that_no_given_file_answers_is_left_open(notes):
    def work(request):
        found = {"result": {"q1": TREES, "q2": None}, "evidence": [{"quote": TREES}]}
        return {"result": CLAIMS[:1]} if is_writer(request) else found

    result = research(scripted(work), ["notes/trees.md"])
    assert result.unresolved == ["No source answered this: How fast is the press?"]
    assert "## Not answered\n\n- How fast is the press?" in result.answer


def test_a_report_has_paragraphs_bullets_headings_and_tables(notes):
    rows = [{"cells": ["Trees", "340 [1]"], "cites": [1]}, {"cells": ["A|B\nC"], "cites": [1, 2]}]
    entries = [
        {"text": "It is fast [2].", "cites": [2], "starts": "paragraph"},
        {"text": "It is large.", "cites": [1], "starts": "no"},
        {"heading": "In detail"},
        {"columns": ["What", "Size"], "rows": rows},
        {"text": "Trees.", "cites": [1], "starts": "bullet"},
        {"text": "A press.", "cites": [2], "starts": "bullet"},
        {"text": "That is all.", "cites": [1], "starts": "paragraph"},
    ]
    result = research(searching(in_notes, entries), folder=notes)
    assert result.status == "complete"
    assert result.answer.split("\n\n") == [
        "It is fast. [1] It is large. [2]",
        "## In detail",
        "| What | Size | Sources |\n| --- | --- | --- |\n| Trees | 340 | [2] |\n"
        "| A\\|B C |  | [1][2] |",
        "- Trees. [2]\n- A press. [1]",
        "That is all. [2]",
        "## Sources",
        f'1. press.md: "{PRESS}"\n2. trees.md: "{TREES}"',
    ]


def test_what_a_searcher_says_must_be_borne_out_by_its_quotes(notes):
    def work(request):
        if not any(one.role == "tool" for one in request.messages):
            return in_notes("trees")
        return {"result": "The orchard has 430 trees in all.", "evidence": [{"quote": TREES}]}

    result = research(scripted(work), folder=notes)
    assert result.status == "failed" and "No source gave anything" in result.reason


def test_a_small_model_picks_sentences_and_writes_one_claim_for_each_question(notes):
    def work(request):
        if is_writer(request):
            return {"result": [{"cites": [1], "text": "It has 340 trees."}]}
        return {"result": [{"quote": TREES}] * ("task: How many" in request.messages[-1].text)}

    model = scripted(work, search=lambda _: {"result": "not stated"}, small=True)
    result = research(model, ["notes/trees.md"])
    assert result.answer.startswith("It has 340 trees. [1]\n\n## Not answered")


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ({"cites": [1], "text": "The orchard has 430 trees."}, MET),
        ({"cites": [1], "text": "A tree costs $2."}, MET),
        ({"cites": [3], "text": TREES}, MET),
        ({"cites": [], "text": TREES}, MET),
        ({"columns": ["Trees"], "rows": [{"cells": ["430"], "cites": [1]}]}, MET),
        ({"columns": ["Trees"], "rows": [{"cells": ["340"], "cites": []}]}, MET),
        ({"heading": "All 430 trees"}, MET),
        (
            {"cites": [1], "text": "Cider is healthy."},
            {"met": False, "reason": "No quote says so."},
        ),
    ],
)
def test_a_claim_that_its_citation_does_not_bear_out_stays_out_of_the_report(notes, claim, verdict):
    result = research(searching(in_notes, [claim], verdict), folder=notes)
    assert result.status == "partial"
    assert result.answer.startswith(f'- "{TREES}" [1]\n- "{PRESS}" [2]\n')


def test_the_writer_and_its_judge_see_each_quote_with_its_number_and_its_source(notes):
    model = searching(in_notes)
    research(model, folder=notes)
    [asked] = [one.messages[-1].text for one in model.requests if one.purpose == "judge"]
    [written] = [one.messages[-1].text for one in model.requests if is_writer(one)]
    listing = f'[1] trees.md: "{TREES}"\n[2] press.md: "{PRESS}"'
    assert listing in asked and listing in written and f"It says: {TREES}" in written
    assert "borne out by the numbered sources" in asked


def test_a_claim_in_other_words_keeps_its_citations(notes):
    claim = {"cites": [2, 1], "text": "Juicing is quick, says urllib3: 800 * 24 = 19,200 a day."}
    result = research(searching(in_notes, [claim]), folder=notes)
    assert result.status == "complete"
    assert result.answer.startswith(f"{claim['text']} [1][2]\n")


def test_a_question_that_no_source_answers_is_left_open(notes):
    write("notes/press.md", "Nothing here.")
    result = research(searching(in_notes, CLAIMS[:1]), folder=notes)
    assert result.unresolved == ["No source answered this: How fast is the press?"]


def test_with_nowhere_to_look_it_says_what_to_give():
    result = research(ScriptedModel())
    assert (result.status, result.spent.model_calls) == ("failed", 0)
    assert "--set folder=FOLDER" in result.reason
