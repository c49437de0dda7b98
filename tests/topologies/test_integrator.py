import re

import pytest
from topologies import cases
from topologies.cases import model, run, subtasks

from signoff import Team, Worker
from signoff.core.chat import Reply
from signoff.workers.model.findings import CONFLICT, HEADING
from support import honest, items, safe


def integrated(findings, answer, *, by_item=False, **keys):
    """A fan-out whose branches find these things, and whose integrator gives this answer."""

    def find(brief):
        place = int(brief.items[0].id[-1] if by_item else re.search(r"\d", brief.task)[0])
        return cases.truthful(brief) | {"result": findings[place - 1]}

    places = range(1, len(findings) + 1)
    scripted = model(
        split=[subtasks(*(f"part{n}" for n in places))], work=lambda _: {"result": answer}
    )
    workers = {"a": safe(find), "writer": Worker(**keys)}
    team = Team(topology="fanout", workers=workers, integrator="writer")
    return run(team, items(len(findings)) if by_item else (), model=scripted), scripted


@pytest.mark.parametrize(
    ("findings", "answer", "added"),
    [
        (["Rent is due.", "Pets are out."], "Rent is due. Pets are out.", []),
        (["Rent is due.", "Pets are out."], "Pay [root/1], and no animals [root/2].", []),
        (["Rent is due.", "Pets are out."], "Rent is due.", ["Pets are out."]),
        (["Rent is due.", "Rent  is due."], "Pay [root/1].", []),
        (["Rent is due.", "Rent  is due."], "All is well.", ["Rent is due."]),
        (["Rent is due.", "1"], "Pay [root/1].", ["1"]),
        (["5", "5.5"], "It is 5.5.", ["5"]),
        (["Sales were 5.", "Sales were 6."], "5 sold [root/1] [root/2].", ["Sales were 6."]),
        (["Sales were 5.", "Sales were 6."], "5 [root/1] or 6 [root/2] sold.", []),
        (["It is safe.", "It is not safe."], "Safe [root/1] [root/2].", ["It is not safe."]),
    ],
)
def test_every_finding_is_in_the_answer_or_merged_into_one_that_is(findings, answer, added):
    result, _ = integrated(findings, answer, by_item=True)
    written, _, rest = result.answer.partition(f"\n\n{HEADING}\n")
    assert (result.status, written) == ("complete", answer)
    assert re.findall(r"^- (.*) \[root/\d\]", rest, re.MULTILINE) == added


def test_equal_findings_are_shown_once_and_traced_to_all_their_items():
    result, scripted = integrated(["Rent is due."] * 3, "All is well.", by_item=True)
    assert cases.shown(scripted.requests[0]).count("Rent is due.") == 1
    assert "doc1, doc2, doc3" in result.answer


@pytest.mark.parametrize(
    ("findings", "by_item", "shown"),
    [
        (["It opened in 1932.", "It opened in 1933."], False, True),
        (["The drug is safe.", "The drug is not safe."], False, True),
        (["It opened in 1932.", "It closed in 1933."], False, False),
        (["It opened in 1932.", "it opened in 1932"], False, False),
        (["1932", "1933"], False, False),
        (["It opened in 1932.", "It opened in 1933."], True, False),
    ],
)
def test_findings_that_differ_only_in_a_figure_or_a_negation_are_shown(findings, by_item, shown):
    result, _ = integrated(findings, "They agree [root/1] [root/2].", by_item=by_item)
    both = f"{CONFLICT} {findings[0]} [root/1], {findings[1]} [root/2]"
    assert (result.status, result.unresolved) == ("complete", [both] * shown)


def test_a_typed_answer_keeps_its_type_and_what_it_leaves_out_is_unresolved():
    result, _ = integrated(["red", "blue"], {"colour": "red"}, result={"type": "object"})
    assert result.answer == {"colour": "red"}
    assert ["blue" in line for line in result.unresolved] == [True]


def test_an_integrator_cannot_say_that_nothing_was_found():
    result, _ = integrated(["red", "blue"], "not stated")
    assert (result.status, result.answer) == ("partial", "red\n\nblue")


def test_results_that_outgrow_one_context_are_reduced_as_a_tree():
    def narrow(request):
        shown = re.findall(r"<input [^>]*>\n(.*)", cases.shown(request))
        if len(shown) > 2:
            return Reply(finish="overflow")
        return {"result": " ".join(shown).replace("2035", "")}

    workers = {"a": safe(honest), "writer": Worker()}
    team = Team(topology="fanout", workers=workers, integrator="writer")
    result = run(team, items(8), model=model(work=narrow))
    written, _, rest = result.answer.partition(HEADING)
    assert result.status == "complete"
    assert written.split() == [str(year) for year in range(2031, 2039) if year != 2035]
    assert "2035" in rest
