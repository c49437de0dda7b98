import json
import re

import pytest
from tools.sites import page, serving

import signoff
from signoff.testing import ScriptedModel, call
from support import MET, events, finds_nothing, write

TREES, PRESS = "The orchard has 340 trees.", "The press takes 800 kg an hour."
QUESTIONS = {"questions": ["How many trees?", "How fast is the press?"]}
CLAIMS = [{"cites": [1], "text": "It has 340 trees."}, {"cites": [2], "text": PRESS}]


def searching(look, claims=CLAIMS, verdict=MET):
    """Each searcher makes one call for its own question, and quotes what it needs from that."""

    def work(request):
        asked, last = request.messages[1].text, request.messages[-1]
        if "claims of a report" in request.messages[0].text:
            return {"result": claims}
        topic, fact = ("trees", TREES) if "task: How many" in asked else ("press", PRESS)
        if last.role != "tool":
            return look(topic)
        return {"result": [{"quote": fact}] * (fact in last.text)}

    return ScriptedModel(
        questions=[QUESTIONS],
        work=work,
        search=finds_nothing,
        judge=lambda _: verdict,
        accept=lambda _: MET,
    )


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
        web.pages = {"/trees": page(f"<p>{TREES}</p>"), "/search": page(hits, "application/json")}
        calls = {
            "trees": call("fetch_page", url=f"{web.url}/trees"),
            "press": call("search_web", query="press"),
        }
        result = research(searching(calls.get), search=web.url, allow=web.host)
    assert (result.status, result.questions) == ("complete", [])
    assert result.answer.startswith(f"- It has 340 trees. [1]\n- {PRESS} [2]\n")
    assert f'1. fetch_page {web.url}/trees: "{TREES}"' in result.answer


def test_searchers_use_a_folder_and_a_tool_that_is_not_set_up_is_a_notice(notes, caplog):
    result = research(searching(in_notes), folder=notes)
    assert result.status == "complete"
    assert f'2. read_file press.md: "{PRESS}"' in result.answer
    assert "web_searcher goes without its search tools" in caplog.text


def test_the_web_and_a_private_folder_together_need_no_approval(notes):
    with serving() as web:
        web.pages = {"/search": page('{"results": []}', "application/json")}
        both = searching(lambda topic: [in_notes(topic), call("search_web", query=topic)][::-1])
        result = research(both, folder=notes, search=web.url)
    assert (result.status, events(result, "question_asked")) == ("complete", [])
    assert len(web.requests) == 2


def test_given_files_are_each_read_once_for_all_the_questions(notes):
    def work(request):
        if found := re.search(r"<item .*?>\n(.*)", request.messages[-1].text):
            return {"result": [{"quote": found[1]}]}
        return {"result": [{"cites": [2], "text": TREES}]}

    checks = {"search": finds_nothing, "judge": [MET], "accept": [MET]}
    result = research(ScriptedModel(questions=[QUESTIONS], work=work, **checks), [notes])
    assert (result.status, result.coverage.accepted) == ("complete", 2)
    assert result.answer == f'- {TREES} [1]\n\nSources:\n\n1. notes/trees.md, line 1: "{TREES}"'


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ({"cites": [1], "text": "The orchard has 430 trees."}, MET),
        ({"cites": [1], "text": "A tree costs $2."}, MET),
        ({"cites": [3], "text": TREES}, MET),
        ({"cites": [], "text": TREES}, MET),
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


def test_the_judge_of_the_claims_sees_the_quotes_by_their_numbers(notes):
    model = searching(in_notes)
    research(model, folder=notes)
    [asked] = [one.messages[-1].text for one in model.requests if one.purpose == "judge"]
    assert f"[1] {TREES}\n[2] {PRESS}" in asked
    assert "borne out by the numbered quotes" in asked


def test_a_claim_in_other_words_keeps_its_citations(notes):
    claim = {"cites": [2, 1], "text": "Juicing is quick, says urllib3: 800 * 24 = 19,200 a day."}
    result = research(searching(in_notes, [claim]), folder=notes)
    assert result.status == "complete"
    assert result.answer.startswith(f"- {claim['text']} [1][2]\n")


def test_a_question_that_no_source_answers_is_left_open(notes):
    write("notes/press.md", "Nothing here.")
    result = research(searching(in_notes, CLAIMS[:1]), folder=notes)
    assert result.unresolved == ["No source answered this: How fast is the press?"]


def test_with_nowhere_to_look_it_says_what_to_give():
    result = research(ScriptedModel())
    assert (result.status, result.spent.model_calls) == ("failed", 0)
    assert "--set folder=FOLDER" in result.reason
