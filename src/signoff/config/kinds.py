"""The kinds of worker, as the rest of signoff knows them. Their code is in `workers`."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class KindTraits:
    keys: tuple[str, ...] = ()
    """The worker keys that belong to it. Kinds that do not list such a key reject it."""
    is_model: bool = False
    """signoff prompts a model for it, so it needs a model and spends from the token budget."""
    has_own_effects: bool = True
    """False if it acts only through recorded steps, such as tool calls."""
    has_text_format: bool = False
    """It accepts `format: text`."""
    spends_outside: bool = False
    """It may spend tokens or money that a dry run cannot estimate."""
    is_portable: bool = True
    """Its attempts can run on another machine than the coordinator."""
    is_remote: bool = False
    """Someone else's service does the work. That may change unseen, so its work is never reused."""
    reattaches: bool = False
    """It records its remote task, so an interrupted attempt can resume without asking a person."""


KINDS = {
    "model": KindTraits(
        keys=("model", "escalate", "calls", "tools", "skills"),
        is_model=True,
        has_own_effects=False,
        has_text_format=True,
    ),
    "python": KindTraits(keys=("probe", "workspace")),
    "command": KindTraits(keys=("probe", "workspace"), has_text_format=True, spends_outside=True),
    "a2a": KindTraits(spends_outside=True, is_portable=False, is_remote=True, reattaches=True),
    "team": KindTraits(keys=("model", "tools"), has_own_effects=False, is_portable=False),
}
"""Each kind is named after the key of `Worker` that selects it. The default is "model"."""
KIND_KEYS = [kind for kind in KINDS if kind != "model"]
