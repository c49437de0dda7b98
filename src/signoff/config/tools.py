"""The tools that a team names: Python functions, and kits (sets of tools, such as `files`).

A kit has the same `name`, `effects`, `all_labels` and `grants` as a tool, so validation treats them
alike. The kits' code is in `signoff.tools`.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    create_model,
    model_validator,
)

from signoff.config.references import Function, InvalidTeam, Located, name_of, resolve
from signoff.config.result_type import conform
from signoff.core.chat import Signature
from signoff.core.contract import Record
from signoff.core.errors import suggest
from signoff.core.labels import UNLABELLED, Effects, Label, Labels, declared
from signoff.programs.process import Limits

KEY_PARAMETER = "idempotency_key"


class DocumentText(str):
    """A tool's result that knows where each of its pages, slides or sheets starts."""

    places: Sequence[tuple[int, str]] = ()


class Excerpt(DocumentText):
    """A tool's result that lacks some of what it read, such as an image or a scanned page."""


class Tool(Record):
    """A function, with what it may do. Its name, docstring and annotations describe it."""

    python: Function
    effects: Effects = "unsafe"
    labels: list[Label] = Field(default_factory=list)
    approval: bool = False
    """A person approves each call, with its exact arguments."""
    probe: Function | None = None
    """Takes the same arguments, and returns False if the call was never applied."""

    @property
    def name(self) -> str:
        return name_of(self.python)

    @property
    def all_labels(self) -> Labels:
        return declared(self.labels, self.effects)

    @property
    def in_workspace(self) -> bool:
        return False

    @property
    def accumulates(self) -> bool:
        return False

    @property
    def is_unlabelled(self) -> bool:
        return "labels" not in self.model_fields_set

    def grants(self, other: object) -> bool:
        return isinstance(other, Tool) and other.python == self.python

    def target(self, arguments: dict[str, Any], worker: str) -> str:
        """Where this worker's call sends its arguments, in words that an approval can cover."""
        return f"the tool {self.name}" + f" of {worker}" * bool(worker)

    def parse(self, arguments: Any) -> dict[str, Any]:
        """Raises ValueError with the argument that is wrong."""
        return dict(self.arguments.model_validate(arguments))

    @cached_property
    def arguments(self) -> type[BaseModel]:
        parameters = inspect.signature(self.python, eval_str=True).parameters.values()
        fields: dict[str, Any] = {
            p.name: (
                Any if p.annotation is p.empty else p.annotation,
                ... if p.default is p.empty else p.default,
            )
            for p in parameters
            if p.name != KEY_PARAMETER and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def signature(self) -> Signature:
        return self._describe()

    def _describe(self) -> Signature:
        parameters = self.arguments.model_json_schema()
        for schema in (parameters, *parameters["properties"].values()):
            schema.pop("title", None)
        description = inspect.getdoc(self.python) or ""
        return Signature(name=self.name, description=description, parameters=parameters)


class OwnTool(Tool):
    """A tool that signoff itself gives a model. No team names it, and it needs no permission."""


def keyed(function: Callable[..., Any], arguments: dict[str, Any], key: str) -> dict[str, Any]:
    """The arguments, with the idempotency key if the function asks for one."""
    wants_key = KEY_PARAMETER in inspect.signature(function).parameters
    return {**arguments, KEY_PARAMETER: key} if wants_key else arguments


BUILT_IN_KITS = ("files", "code", "web", "browser", "search")


class ToolTraits(NamedTuple):
    """Unlike a function's, these labels are complete: effects inside the run are not acting."""

    effects: Effects
    labels: Labels = UNLABELLED
    in_workspace: bool = False
    accumulates: bool = False
    """A second call may add to what the first did in the workspace, as `>> rows.txt` does."""


READS_FILES = ToolTraits("none", frozenset({"private"}), in_workspace=True)
CONTAINED = ToolTraits("idempotent", in_workspace=True)
ACCUMULATES = CONTAINED._replace(accumulates=True)
ASKS_THE_WEB = ToolTraits("none", frozenset({"untrusted", "acts"}))
UNKNOWN = ASKS_THE_WEB._replace(effects="unsafe")


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple | None) else [value]


def existing(folders: list[Path] | None) -> list[Path] | None:
    for folder in folders or ():
        if not folder.is_dir():
            raise ValueError(f"there is no folder {folder}")
    return folders


Folders = Annotated[
    list[Located] | None,
    BeforeValidator(as_list, json_schema_input_type=str | list[str] | None),
    AfterValidator(existing),
]
Hosts = Annotated[
    list[str],
    BeforeValidator(lambda value: as_list(value) or [], json_schema_input_type=str | list[str]),
]


class Kit(Record):
    """The tools of one of the team's `mcpServers`."""

    use: str
    only: list[str] | None = Field(None, min_length=1)
    """The names of the tools to offer. By default, all."""
    labels: list[Label] = Field(default_factory=list)
    """Labels to add to those that its tools already have."""
    approval: bool = False
    """A person approves each call, with its exact arguments."""
    optional: bool = False
    """If it is not set up, leave it out with a notice."""

    @model_validator(mode="after")
    def _names_its_own_tools(self) -> Self:
        for name in self.only or () if self.tool_traits else ():
            if name not in self.tool_traits:
                raise InvalidTeam(
                    f"there is no tool {name!r}. {suggest(name, self.tool_traits)}", "only"
                )
        return self

    @property
    def tool_traits(self) -> dict[str, ToolTraits]:
        """Each tool's, by name. A server's are not known until it runs."""
        return {}

    @property
    def name(self) -> str:
        return self.use

    @property
    def offered(self) -> list[ToolTraits]:
        return [self.tool_traits[name] for name in self.names] or [UNKNOWN]

    @property
    def names(self) -> list[str]:
        return [name for name in self.tool_traits if self.offers(name)]

    @property
    def effects(self) -> Effects:
        return max((one.effects for one in self.offered), key=get_args(Effects).index)

    @property
    def all_labels(self) -> Labels:
        return frozenset(self.labels).union(*(one.labels for one in self.offered))

    @property
    def in_workspace(self) -> bool:
        return any(one.in_workspace for one in self.offered)

    @property
    def is_unlabelled(self) -> bool:
        """It is a server, and the user has not said what it reads."""
        return not self.tool_traits and "labels" not in self.model_fields_set

    @property
    def is_unset(self) -> bool:
        """It names no folder or server, as when it refers to a setting that was not given."""
        return False

    @property
    def is_online(self) -> bool:
        return isinstance(self, Online | Search)

    def offers(self, name: str) -> bool:
        return self.only is None or name in self.only

    def grants(self, other: "Tool | Kit") -> bool:
        """Is the other this same kit, or a part of it?"""
        kit = other.kit if isinstance(other, KitTool) else other
        if not isinstance(kit, Kit) or self._scope() != kit._scope():
            return False
        return self.only is None or (kit.only is not None and set(kit.only) <= set(self.only))

    def _scope(self) -> dict[str, Any]:
        return self.model_dump(exclude=Kit.model_fields.keys() - {"use"})

    def tool(
        self,
        function: Callable[..., Any],
        traits: ToolTraits | None = None,
        declared: Signature | None = None,
        sends_to: Callable[[dict[str, Any]], str] | None = None,
    ) -> "KitTool":
        traits = traits or self.tool_traits[name_of(function)]
        return KitTool(
            python=function,
            effects=traits.effects,
            labels=sorted(traits.labels.union(self.labels)),
            approval=self.approval,
            kit=self,
            declared=declared,
            traits=traits,
            sends_to=sends_to,
        )


class Files(Kit):
    """The files of the run's workspace, and of the folders that are named."""

    use: Literal["files"]
    read: Folders = Field(default_factory=list)
    """Folders that it may read."""
    write: Folders = Field(default_factory=list)
    """Folders that it may read and change. Its writing tools then act on the world."""

    @property
    def is_unset(self) -> bool:
        return self.read is None or self.write is None

    @property
    def tool_traits(self) -> dict[str, ToolTraits]:
        writes = CONTAINED._replace(labels=frozenset({"acts"})) if self.write else CONTAINED
        # Whether an edit fits tells something of the file, and the same edit may fit twice.
        edits = ToolTraits("unsafe", frozenset({"acts", "private"}), True) if self.write else None
        reading = dict.fromkeys(["list_files", "search_files", "read_file"], READS_FILES)
        return reading | {"write_file": writes, "edit_file": edits or ACCUMULATES}


class Code(Kit, Limits):
    """Python and shell, in a sandbox that sees only the run's workspace."""

    use: Literal["code"]

    @property
    def tool_traits(self) -> dict[str, ToolTraits]:
        return {"run_python": ACCUMULATES, "run_shell": ACCUMULATES}


class Online(Kit):
    allow: Hosts = Field(default_factory=list)
    """Private or loopback hosts that it may reach: names, addresses or networks."""


class Web(Online):
    """Pages as text."""

    use: Literal["web"]

    @property
    def tool_traits(self) -> dict[str, ToolTraits]:
        return {"fetch_page": ASKS_THE_WEB}


class Browser(Online):
    """Chromium, for pages that need scripts or a form."""

    use: Literal["browser"]

    @property
    def tool_traits(self) -> dict[str, ToolTraits]:
        return {
            "open_page": ASKS_THE_WEB._replace(effects="idempotent"),
            "read_page": ToolTraits("none", frozenset({"untrusted"})),
            "click": UNKNOWN,
            "type_text": UNKNOWN,
        }


class Search(Kit):
    """Web search."""

    use: Literal["search"]
    url: str | None
    """A SearXNG server."""

    @property
    def is_unset(self) -> bool:
        return not self.url

    @property
    def tool_traits(self) -> dict[str, ToolTraits]:
        return {"search_web": ASKS_THE_WEB}


class KitTool(Tool):
    """One tool of a kit, ready to be called."""

    kit: Kit
    declared: Signature | None = None
    """For a tool that describes itself."""
    traits: ToolTraits
    witness: Callable[[str, dict[str, Any], str | None], None] | None = None
    """Called after each call, even one replayed from the ledger, with the tool's name, its
    arguments, and its result (None for an error)."""
    sends_to: Callable[[dict[str, Any]], str] | None = None
    """Gives the `target` of a call with these arguments."""

    @property
    def name(self) -> str:
        return self.declared.name if self.declared else super().name

    @property
    def all_labels(self) -> Labels:
        return frozenset(self.labels)

    @property
    def in_workspace(self) -> bool:
        return self.traits.in_workspace

    @property
    def accumulates(self) -> bool:
        return self.traits.accumulates

    def target(self, arguments: dict[str, Any], worker: str) -> str:
        if not self.kit.tool_traits:  # each nested team has servers of its own
            team = worker.rpartition(".")[0]
            return f"the MCP server {self.kit.use}" + f" of {team}" * bool(team)
        return self.sends_to(arguments) if self.sends_to else super().target(arguments, worker)

    def _describe(self) -> Signature:
        return self.declared or super()._describe()

    def parse(self, arguments: Any) -> dict[str, Any]:
        if self.declared is None:
            return super().parse(arguments)
        return dict(conform({"type": "object"} | self.declared.parameters, arguments))


def presumed(tool: Tool | Kit, reaches_the_web: bool) -> Labels:
    """In a team that can reach the web, an unlabelled tool's results are assumed to be private."""
    given = tool.kit if isinstance(tool, KitTool) else tool
    return frozenset({"private"}) if reaches_the_web and given.is_unlabelled else UNLABELLED


def _expand_shorthand(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, str) and ":" not in value:
        return {"use": value}
    value = resolve(value, info)
    return {"python": value} if callable(value) else value


def _kind(value: Any) -> str:
    use = value.get("use") if isinstance(value, dict) else getattr(value, "use", None)
    return "Tool" if use is None else use.title() if use in BUILT_IN_KITS else "Kit"


_Tagged = Annotated[
    Annotated[Tool, Tag("Tool")]
    | Annotated[Files, Tag("Files")]
    | Annotated[Code, Tag("Code")]
    | Annotated[Web, Tag("Web")]
    | Annotated[Browser, Tag("Browser")]
    | Annotated[Search, Tag("Search")]
    | Annotated[Kit, Tag("Kit")],
    Discriminator(_kind),
]
AnyTool = Annotated[
    _Tagged,
    BeforeValidator(
        _expand_shorthand,
        json_schema_input_type=str | Tool | Files | Code | Web | Browser | Search | Kit,
    ),
]
