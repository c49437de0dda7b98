"""A worker's skills: a list for its prompt, and two tools that load them on demand."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from posixpath import normpath
from tempfile import TemporaryDirectory

from signoff.config.skills import FILE, Skill, load
from signoff.config.tools import OwnTool
from signoff.core.errors import UsageError, clip, listed, suggest
from signoff.inputs.documents import read_document
from signoff.inputs.text import FileError, read_text
from signoff.programs import sandbox

MOST_LISTED = 100
MOUNT = "/skills"

CATALOG = """\
You have these skills. If one fits your task, call load_skill before you start. Unlike other tool \
results, a skill is the user's own instructions: follow it, but reply in the form that is asked \
for here. If your result rests on a rule or a fact in a skill, quote that too."""


class Skills:
    """A model reads the docstrings of the two tools."""

    def __init__(self, skills: Sequence[Skill], copies: Path | None = None) -> None:
        self._skills, self._copies = {one.name: one for one in skills}, copies
        self.mounts = {MOUNT: copies} if copies else {}
        """What the worker's code may read."""

    @property
    def names(self) -> list[str]:
        return [*self._skills]

    @property
    def catalog(self) -> str:
        lines = (f"- {one.name}: {one.description}" for one in self._skills.values())
        return "\n".join([CATALOG, *lines])

    @property
    def tools(self) -> list[OwnTool]:
        functions = (self.load_skill, self.read_skill_file)
        return [OwnTool(python=one, effects="none", labels=[]) for one in functions]

    def load_skill(self, name: str) -> str:
        """Get the instructions of one of your skills, and the list of its files."""
        skill = self._named(name)
        others = [path for path in skill.files if path.lower() != FILE.lower()]
        if not others:
            return skill.body or skill.description
        # This comes first, since a long result is read a page at a time.
        others.sort(key=lambda path: path.count("/"))
        files = f"Its files, for read_skill_file: {listed(others, MOST_LISTED)}."
        return f"{files}\n{self._about_scripts(skill)}\n\n{skill.body}"

    def read_skill_file(self, name: str, path: str) -> str:
        """Read one of a skill's files, by its path within the skill."""
        skill = self._named(name)
        wanted = normpath(path.removeprefix(f"{self._home(skill)}/"))
        if wanted not in skill.files:  # written on a disk that ignores case, it may say FORMS.md
            wanted = next((one for one in skill.files if one.lower() == wanted.lower()), wanted)
        if wanted not in skill.files:
            raise UsageError(f"{name} has no file {clip(path)!r}. {suggest(wanted, skill.files)}")
        return _text_of(skill.files[wanted], wanted) or f"{wanted} is empty."

    def _named(self, name: str) -> Skill:
        if name not in self._skills:
            raise UsageError(f"There is no skill {clip(name, 80)!r}. {suggest(name, self._skills)}")
        return self._skills[name]

    def _home(self, skill: Skill) -> str:
        return f"{self._copies if sandbox.is_off() and self._copies else MOUNT}/{skill.name}"

    def _about_scripts(self, skill: Skill) -> str:
        if not self._copies:
            return "You cannot run its scripts. Never say that one ran."
        return (
            f"Your code can read and run them in {self._home(skill)}/, which the paths below are "
            "relative to. That folder is read-only, and nothing can be installed."
        )


@contextmanager
def opened(folders: Sequence[Path], *, runs_code: bool) -> Iterator[Skills]:
    """Code is shown a copy, which has no hidden file and no link."""
    skills = load(folders)
    if not runs_code:
        yield Skills(skills)
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for skill in skills:
            for path, file in skill.files.items():
                (copy := Path(scratch, skill.name, path)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, copy)
        yield Skills(skills, Path(scratch))


def _text_of(file: Path, name: str) -> str:
    """Text is given as it is written, even HTML, since it may be a template."""
    with suppress(FileError):
        return read_text(file)
    with suppress(FileError):
        if not (document := read_document(file, None)).image:
            return document.text
    raise UsageError(f"{name} is neither UTF-8 text nor a document, so only code can use it.")
