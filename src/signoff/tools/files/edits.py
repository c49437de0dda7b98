"""One exact replacement in a file, which leaves every other byte as it was."""

from difflib import get_close_matches

from signoff.core.errors import UsageError

MOST_LINES_COMPARED = 5_000


def edited(name: str, data: bytes, old: str, new: str) -> tuple[bytes, int]:
    """The new content, and the line of the change."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 text, so it can only be written whole.") from None
    if not old:
        raise UsageError("`old` is empty. Give the text to replace.")
    if "\r\n" in text and text.count("\r\n") == text.count("\n"):
        # The model was shown `\n` for each line end.
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    if (first := text.find(old)) < 0:
        raise UsageError(f"{name} does not hold that text. {_nearest(text, old)}")
    line = text.count("\n", 0, first) + 1
    if (second := text.find(old, first + 1)) >= 0:
        again = text.count("\n", 0, second) + 1
        raise UsageError(
            f"That text is in {name} more than once, as at the lines {line} and {again}. "
            "Give more of the text around it."
        )
    return text.replace(old, new).encode(), line


def _nearest(text: str, old: str) -> str:
    lines = [line.strip()[:200] for line in text.split("\n", MOST_LINES_COMPARED)]
    if close := get_close_matches(old.strip().split("\n")[0].strip()[:200], lines, n=1):
        return f"Copy it exactly, spaces included. Line {lines.index(close[0]) + 1} is: {close[0]}"
    return "Read the file, and copy the text exactly."
