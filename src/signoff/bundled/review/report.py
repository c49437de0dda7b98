"""One report from all the files' findings. Code writes it, so none is lost or invented."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from . import diffs
from .findings import Located, plain, rule_of


def report(
    texts: Mapping[str, str], unread: list[str], found: list[Located], doubted: list[Located]
) -> str:
    """`texts` has the files that were reviewed."""
    summary = (
        f"Files reviewed: {len(texts)}. With findings: {len({one.file for one in found})}. "
        f"Findings: {len(found)}. Not confirmed: {len(doubted)}."
    )
    return "\n\n".join(
        [
            "# Review",
            summary,
            *_section("Not reviewed", unread),
            *_section("By rule", _by_rule(found)),
            *_section("Findings", (_entry(one, texts[one.file]) for one in found)),
            *_section(
                "Passed in one file, faulted in another", _two_verdicts(texts, found, doubted)
            ),
            *_section("Not confirmed", (_entry(one, texts[one.file]) for one in doubted)),
        ]
    )


def _by_rule(found: list[Located]) -> Iterator[str]:
    rules: dict[str, list[Located]] = defaultdict(list)
    for one in found:
        rules[rule_of(one.finding)].append(one)
    for same in sorted(rules.values(), key=len, reverse=True):
        yield f"{plain(same[0].finding.rule)} ({len(same)})"


def _entry(one: Located, text: str) -> str:
    file, (line, *others), finding = one
    twins = f" The same text is on line {', '.join(map(str, others[:5]))}." if others else ""
    said = f"{plain(finding.problem)} ({plain(finding.rule)}){twins}"
    place = f"{file}:{line}"
    if patched := diffs.places(file, text).get(line):
        place = f"{patched} ({place})"
    return f"{place}: {said}\n\n      {plain(finding.quoted_line)}\n"


def _two_verdicts(
    texts: Mapping[str, str], found: list[Located], doubted: list[Located]
) -> Iterator[str]:
    """Each file was reviewed on its own, so the same line may have been judged both ways."""
    faulted = {plain(one.finding.quoted_line): one for one in found}
    reported = {(one.file, line) for one in (*found, *doubted) for line in one.lines}
    for file, text in texts.items():
        for number, line in enumerate(text.split("\n"), 1):
            if (twin := faulted.get(plain(line))) and (file, number) not in reported:
                rule = plain(twin.finding.rule)
                yield f"{file}:{number}: as {twin.file}:{twin.lines[0]} ({rule})"


def _section(title: str, entries: Iterable[str]) -> Iterator[str]:
    if lines := [f"- {entry}" for entry in entries]:
        yield "\n".join([f"## {title}", "", *lines]).rstrip()
