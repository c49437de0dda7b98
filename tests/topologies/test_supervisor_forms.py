import pytest
from jsonschema import Draft202012Validator

from signoff.models.profiles import SMALL
from signoff.topologies.supervisor.forms import Choices, plan_shape

FACTS = {"given": [], "look_up": [], "derive": [], "guessed": []}


def step(name, *needs):
    return {"id": name, "worker": "a", "task": "Do it.", "needs": list(needs), "criteria": "Done."}


@pytest.mark.parametrize(
    ("kept", "steps", "fits"),
    [
        ([], [step("s1"), step("s2", "s1")], True),
        (["s1"], [step("s2", "s1")], True),
        ([], [step("s1"), step("s2"), step("s3")], False),
        ([], [step("s1", "s2"), step("s2")], False),
        ([], [step("s1"), step("s2", "the carrier")], False),
    ],
)
def test_a_small_model_can_only_write_a_short_plan_with_no_cycle(kept, steps, fits):
    shape = plan_shape(Choices(["a", "b"], kept, has_items=False, limits=SMALL.plan_limits))
    assert Draft202012Validator(shape).is_valid({"facts": FACTS, "steps": steps}) == fits
