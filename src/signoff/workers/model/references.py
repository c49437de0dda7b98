"""Large texts travel by reference: a worker with file or code tools gets a preview and a path.

A run's own file is in the workspace already. Any other text is written there for code to open.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import wraps
from typing import Any

from signoff.config.skills import SKILL_TOOLS
from signoff.config.tools import KitTool, Tool
from signoff.core.encoding import digest
from signoff.inputs.text import place_of
from signoff.programs.sandbox import WORKSPACE
from signoff.runtime.frame import Assignment
from signoff.tools.files.folders import Folders, write_bytes
from signoff.workers.model.pages import READ_MORE, Page, Pages
from signoff.workers.model.sources import Source

FOLDER = ".signoff"
"""In the workspace. It is hidden, so that it is not listed among the run's files."""

LONGEST_WHOLE = 8_000
MOST_WHOLE = 16_000
"""Characters: of one source that is shown whole, and of all such sources together."""
LONGEST_PREVIEW = 600
SHORTEST_PREVIEW = 150
HEAD, TAIL = 3_000, 1_000
"""How much is shown of a long result. A program's errors and totals come at its end."""


class References:
    def __init__(self, assignment: Assignment, pages: Pages, *, is_on: bool) -> None:
        self._frame, self._pages = assignment.frame, pages
        tools = assignment.tools if assignment.may_act else ()
        self._runs_code = is_on and any(map(_runs_code, tools))
        self._is_on = self._runs_code or (is_on and any(map(_reads_a_file, tools)))
        self._is_work = assignment.task.purpose == "work"
        self._converted = {one.id for one in assignment.brief.items if one.places is not None}
        self._paths = {one.id: [*self._file_of(one.id)] for one in assignment.brief.items}
        self._previewed: set[str] = set()
        self._unwritten: dict[str, str] = {}
        self._writing = asyncio.Lock()
        self.opened: set[str] = set()
        """The items that it has read a page of, or whose path is in a call or code's output."""

    def previews(self, sources: Sequence[Source]) -> list[Source]:
        """The sources as the first message shows them. The shortest stay whole.

        So do all of a reviewer's or an integrator's, since no check asks what those have read.
        """
        if not (self._is_on and self._is_work):
            return [*sources]
        room, long = MOST_WHOLE, list[Source]()
        for source in sorted(sources, key=lambda one: len(one.text)):
            if len(source.text) <= min(room, LONGEST_WHOLE):
                room -= len(source.text)
            else:
                long.append(source)
        size = max(SHORTEST_PREVIEW, min(LONGEST_PREVIEW, LONGEST_WHOLE // max(1, len(long))))
        self._previewed = {one.id for one in long if len(one.text) > 2 * size}
        return [self._preview(one, size) if one.id in self._previewed else one for one in sources]

    def _preview(self, source: Source, size: int) -> Source:
        self._pages.add(source.id, source)
        paths = self._paths.setdefault(source.id, [])
        where = [f"The file is {path}." for path in paths]
        if self._runs_code and (source.id in self._converted or not paths):
            paths.append(self._path_for(source))
            where.append(f"Code can open its text at {paths[-1]}.")
        rest = f"[A preview of {self._extent(source.id)}. {' '.join(where)}".rstrip()
        return replace(source, text=f"{_head(source.text, size)}\n{rest}]", is_preview=True)

    def result_preview(self, name: str, tool: Tool | None) -> Page | None:
        """The two ends of a result of several pages, and where code finds all of it.

        None if there is no code tool, or if the model has asked to read a file or a skill.
        """
        is_for_reading = tool and (_reads_a_file(tool) or tool.name in SKILL_TOOLS)
        if not (path := self.path_of_result(name)) or is_for_reading:
            return None
        text = self._pages.source(name).text
        ends = f"{_head(text, HEAD)}\n[…]\n{_head(text[: -TAIL - 1 : -1], TAIL)[::-1]}"
        where = f"Code can open it at {path}"
        pages = f'or call {READ_MORE} with result "{name}"'
        footer = f"\n[The start and end of {self._extent(name)}. {where}, {pages}.]"
        return Page(ends, footer, mark_read=lambda: None)

    def path_of_result(self, name: str) -> str | None:
        source = self._pages.source(name)
        is_long = self._pages.count(name) > 1 and len(source.text) > HEAD + TAIL
        return self._path_for(source) if self._runs_code and is_long else None

    def _extent(self, name: str) -> str:
        text = self._pages.source(name).text
        lines = text.rstrip("\n").count("\n") + 1
        return f"{len(text):,} characters (lines: {lines:,}, pages: {self._pages.count(name)})"

    def _file_of(self, item: str) -> list[str]:
        state = self._frame.state
        return [str(place_of(item))] if item in state.files and not state.origin.uploaded else []

    def _path_for(self, source: Source) -> str:
        """It is named for its content, since all the workers of a run share the workspace."""
        path = f"{FOLDER}/{digest(source.text)[:10]}.txt"
        self._unwritten[path] = source.text
        return path

    def with_texts(self, tool: Tool) -> Tool:
        """A code tool that first writes the texts that the model has been given paths for.

        By then the call's intent is recorded, so the workspace has taken on their labels.
        """
        if not (self._runs_code and _runs_code(tool)):
            return tool

        @wraps(tool.python)
        async def run(**arguments: Any) -> Any:
            async with self._writing:
                await asyncio.to_thread(self._write)
            return await tool.python(**arguments)

        return tool.model_copy(update={"python": run})

    def _write(self) -> None:
        assert self._frame.run.workspace, "a team with a code tool has a workspace"
        folders = Folders(self._frame.run.workspace, (), ())
        while self._unwritten:
            path, text = self._unwritten.popitem()
            write_bytes(folders.to_write(path), text.encode())

    def note_call(self, tool: Tool, arguments: dict[str, Any], result: str) -> None:
        """Note the items that a successful call has opened."""
        if not (self._is_on and tool.in_workspace):
            return
        said = "\n".join([*map(str, arguments.values()), result * _runs_code(tool)])
        for name, paths in self._paths.items():
            if any(path in said and _is_named(path, said) for path in paths):
                self.opened.add(name)
                if name in self._previewed and self._pages.source(name).text.strip() in result:
                    self._pages.waive(name)

    def item_read_by(self, tool: Tool, arguments: dict[str, Any]) -> str | None:
        """The previewed item whose file this call reads, if there is one."""
        if not _reads_a_file(tool):
            return None
        path = str(place_of(arguments["path"].removeprefix(f"{WORKSPACE}/")))
        return next((one for one in self._previewed if path in self._paths[one]), None)


def _runs_code(tool: Tool) -> bool:
    return isinstance(tool, KitTool) and tool.kit.use == "code"


def _reads_a_file(tool: Tool) -> bool:
    return isinstance(tool, KitTool) and (tool.kit.use, tool.name) == ("files", "read_file")


def _is_named(path: str, text: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w-]|\.\w)", text))


def _head(text: str, size: int) -> str:
    """It ends with a whole line or word, so that no figure is cut."""
    cuts = (text.rfind(gap, size // 2, size) for gap in ("\n", " ", ","))
    return text[: next((cut for cut in cuts if cut > 0), size)]
