import pytest

from signoff import load_team
from signoff.core.budget import Budget
from signoff.evals import evaluate
from signoff.testing import ScriptedModel, call
from support import DONE, MET, PROJECT

FOLDER = PROJECT / "bench" / "ablations"
STEPS = [
    {"id": "s1", "worker": "orders", "task": "Find the carriers."},
    {"id": "s2", "worker": "carriers", "task": "Find the number.", "needs": ["s1"]},
]
ORDERS, CARRIERS, FINISH = ({"worker": w, "task": "Go on."} for w in ("orders", "carriers", "done"))
LEDGERS = {"plan": [{"steps": STEPS}], "round": [DONE]}
VARIANTS = {
    "supervisor": LEDGERS | {"accept": [MET]},
    "no_root_check": LEDGERS,
    "no_ledgers": {"turn": [ORDERS, CARRIERS, FINISH], "accept": [MET]},
}


def looks_up(carrier, phone):
    report = {"result": phone, "evidence": [{"source": "call-1", "quote": phone}]}
    return [call("find_carrier", name=carrier), report]


def trial(variant, **scripts):
    # A scripted model reserves a token for each byte, so the cap would stop it far too soon.
    team = load_team(FOLDER / f"{variant}.yaml").model_copy(update={"budget": Budget()})
    with ScriptedModel(**scripts) as model:
        return evaluate(FOLDER / "tasks.jsonl", team=team, model=model, limit=1).trials[0]


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_asks_the_model_only_for_the_parts_that_it_keeps(variant):
    done = trial(variant, work=looks_up("Heron Freight", "555-0142"), **VARIANTS[variant])
    assert (done.status, done.score) == ("complete", 1)


def test_the_variants_have_the_same_workers_and_budget():
    texts = [(FOLDER / f"{variant}.yaml").read_text() for variant in VARIANTS]
    assert len({text[text.index("budget:") :] for text in texts}) == 1


def test_the_wrong_carrier_can_be_signed_off():
    done = trial("no_root_check", work=looks_up("Tern Express", "555-0117"), **LEDGERS)
    assert (done.status, done.score) == ("complete", 0)


def test_the_plain_loop_goes_on_after_a_failed_step_and_a_refused_answer():
    done = trial(
        "no_ledgers",
        turn=[ORDERS, CARRIERS, CARRIERS, FINISH, CARRIERS, FINISH],
        work=[
            {"result": "555-0000"},
            *looks_up("Tern Express", "555-0117"),
            *looks_up("Heron Freight", "555-0142"),
        ],
        accept=[{"met": False, "reason": "Wrong carrier."}, MET],
    )
    assert (done.status, done.score) == ("complete", 1)
