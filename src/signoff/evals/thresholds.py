"""The figures that a user's CI insists on."""

import re
from collections.abc import Iterator, Mapping

from signoff.core.errors import UsageError, suggest
from signoff.evals.report import Evaluation

Thresholds = Mapping[str, float | str]

_CEILING = "false_sign_off"
_SHARES = {
    _CEILING: "false_sign_off",
    "precision": "precision",
    "yield": "yield_",
    "absence_precision": "absence_precision",
}
_PASS = re.compile(r"pass\^([1-9]\d{0,5})")
_ROUNDING = 1e-9


def checked(thresholds: Thresholds, k: int) -> dict[str, float]:
    for name in thresholds.keys() - _SHARES.keys():
        if not (power := _PASS.fullmatch(name)):
            hint = suggest(name, ["pass^1", *_SHARES])
            raise UsageError(f"There is no figure {name!r} to set a threshold on. {hint}")
        if int(power[1]) > k:
            raise UsageError(f"{name} needs {power[1]} trials of a task, and there are {k}.")
    return {name: _share(name, value) for name, value in thresholds.items()}


def _share(name: str, value: float | str) -> float:
    try:
        if 0 <= float(value) <= 1:
            return float(value)
    except ValueError:
        pass
    raise UsageError(f"The threshold for {name} is a number from 0 to 1, not {value!r}.")


def held_to(evaluation: Evaluation, thresholds: Thresholds) -> Evaluation:
    bounds = checked(thresholds, max(trial.number for trial in evaluation.trials))
    return evaluation.model_copy(update={"missed": list(_misses(evaluation, bounds))})


def _misses(evaluation: Evaluation, bounds: Mapping[str, float]) -> Iterator[str]:
    for name, bound in bounds.items():
        if power := _PASS.fullmatch(name):
            value = evaluation.pass_k.get(int(power[1]))
        else:
            share = getattr(evaluation, _SHARES[name])
            value = share and share.rate
        if value is None:
            yield f"{name} has a threshold of {bound:g}, and there was nothing to measure it on."
        elif name == _CEILING and value > bound + _ROUNDING:
            yield f"{name} is {value:.4g}, above the threshold of {bound:g}."
        elif name != _CEILING and value < bound - _ROUNDING:
            yield f"{name} is {value:.4g}, below the threshold of {bound:g}."
