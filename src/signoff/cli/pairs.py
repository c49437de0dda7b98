"""Options that are given as KEY=VALUE."""

from signoff.core.errors import UsageError


def read(given: list[str] | None, example: str) -> dict[str, str]:
    for pair in (pair for pair in given or () if "=" not in pair):
        raise UsageError(f"Give it as KEY=VALUE, such as {example}, not {pair!r}.")
    parted = (pair.partition("=") for pair in given or ())
    return {key.strip(): value.strip() for key, _, value in parted}


def settings(given: list[str] | None) -> dict[str, str]:
    return read(given, "--set guide=STYLE.md")
