"""What a check's return value means. Only a clear pass passes.

The hard case is None. A check that only asserts returns None when all is well, and
`return re.search(…)` returns None when it is not. So None passes only if the author wrote it: a
bare `return`, a literal None, or the end of the function.

The bytecode tells which is which, and every function has bytecode, with or without a source file.
From each return instruction we walk back to the instructions that can have made its value. For
most checks that settles it. A function with both kinds of return, or a decorator's wrapper, runs
under `sys.setprofile`, a hook that coverage tools and debuggers leave alone, to see which return it
takes. A wrapper's None passes if it is the result of the call in which the wrapped check passed.
Where one instruction returns both kinds, as in `return None if ok else why()`, only `sys.settrace`
can see which arm ran, and we pass its events on to any tool that was tracing.

The user's code is only read and watched, never changed. An instruction that we do not know counts
as computing its value, so any doubt rejects.
"""

import cProfile
import dis
import re
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Generator, Iterator, Sized
from contextlib import suppress
from functools import lru_cache, partial
from inspect import getargvalues, isawaitable, iscoroutinefunction
from itertools import islice, pairwise
from numbers import Number
from types import CodeType, FrameType, FunctionType, MethodType, coroutine
from typing import Any, Literal, NamedTuple

from signoff.core.errors import clip

Source = dis.Positions | Literal["literal", "unknown"] | None
"""Where a None can come from. One that is computed is known by the place of its expression."""


def passes(value: Any) -> bool | None:
    """None if the value is no verdict. A number may count matches or errors, so it is none."""
    if value is None or isinstance(value, bool | re.Match):
        return bool(value)
    if isinstance(value, str):
        return False if value.strip() else None
    has_truth = hasattr(value, "__bool__") and not isinstance(value, Number | Sized)
    return bool(value) if has_truth else None  # such as NumPy's bool


def fault(name: str, value: Any) -> str | None:
    """The feedback for what a check returned through `bind`, or None if it passed."""
    if verdict := passes(value):
        return None
    if verdict is None:
        shown = f"a {type(value).__name__}" if isinstance(value, Iterator) else repr(value)
        return (
            f"The check {name} gave no clear verdict: it returned {clip(shown, 300)}. "
            "It must return True to pass, and False or a message to reject."
        )
    if value is None:
        return (
            f"The check {name} failed: it returned a computed None, as a search with no match "
            "does. If that was meant to pass, the check must return True."
        )
    return value if isinstance(value, str) else f"The check {name} failed."


def bind(check: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """Wrap a call of the check so that it returns True where its None means a pass."""
    call = _Call(check, arguments)
    return call.run_async if iscoroutinefunction(check) else call.run


class _Call:
    def __init__(self, check: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._check, self._arguments = check, arguments
        code = _code_of(check)
        returns = _returns(code).values() if code else ()
        sources = {source for one in returns for source in one.values()}
        self._none_passes = sources == {"literal"}
        self._layers = {} if self._none_passes else _layers(check)
        wraps_another = bool(self._layers.keys() - {id(code)})
        self._is_watched = wraps_another or ("literal" in sources and not self._none_passes)
        self._passed_in: dict[tuple[FrameType, Source], bool] = {}
        self._ran: dict[FrameType, set[int]] = {}

    def run(self) -> Any:
        value = self._step(self._check, *self._arguments)
        return self._awaited(value) if isawaitable(value) else self._settled(value)

    async def run_async(self) -> Any:
        return await self._awaited(self._check(*self._arguments))

    async def _awaited(self, awaitable: Awaitable[Any]) -> Any:
        return self._settled(await (self._stepped(awaitable) if self._is_watched else awaitable))

    def _settled(self, value: Any) -> Any:
        return True if value is None and self._none_passes else value

    @coroutine
    def _stepped(self, awaitable: Any) -> Generator[Any, Any, Any]:
        """Await it, and watch only while it runs, since other tasks share the thread."""
        steps = awaitable if isinstance(awaitable, Generator) else awaitable.__await__()
        resume = partial(steps.send, None)
        while True:
            try:
                waits_for = self._step(resume)
            except StopIteration as end:
                return end.value
            try:
                resume = partial(steps.send, (yield waits_for))
            except BaseException as error:
                resume = partial(steps.throw, error)

    def _step(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if not self._is_watched:
            return function(*arguments)
        tracer, profiler = sys.gettrace(), sys.getprofile()
        if has_arms := any(layer.has_arms for layer in self._layers.values()):
            sys.settrace(partial(self._trace, tracer))
        sys.setprofile(self._observe)
        try:
            return function(*arguments)
        finally:
            _restore(profiler)
            if has_arms:
                sys.settrace(tracer)

    def _trace(self, tracer: Any, frame: FrameType, event: str, arg: Any) -> Any:
        ours = sys.gettrace()
        theirs = tracer and tracer(frame, event, arg)
        if (layer := self._layers.get(id(frame.f_code))) and layer.has_arms:
            theirs = partial(_note_instruction, self._ran.setdefault(frame, set()), theirs)
            frame.f_trace, frame.f_trace_opcodes = theirs, True
        sys.settrace(ours)  # a coverage tool puts itself back whenever it is called
        return theirs

    def _observe(self, frame: FrameType, event: str, _: Any) -> None:
        if event != "return" or id(frame.f_code) not in self._layers:
            return
        passed = self._has_passed(frame)
        caller = frame.f_back
        if caller and caller.f_code is _Call._step.__code__:
            self._none_passes = passed
        while caller and id(caller.f_code) not in self._layers:
            caller = caller.f_back
        if caller:
            place = next(islice(caller.f_code.co_positions(), caller.f_lasti // 2, None))
            self._passed_in[caller, dis.Positions(*place)] = passed

    def _has_passed(self, frame: FrameType) -> bool:
        """Whether a None that this frame now returns is a pass."""
        if not (self._layers[id(frame.f_code)].is_certain or _has(frame, self._arguments)):
            return False
        possible = _returns(frame.f_code).get(frame.f_lasti, {})
        ran = self._ran.get(frame, possible)
        sources = [source for offset, source in possible.items() if offset in ran]
        passed = (one == "literal" or self._passed_in.get((frame, one)) for one in sources)
        return bool(sources) and all(passed)


def _note_instruction(ran: set[int], theirs: Any, frame: FrameType, event: str, arg: Any) -> None:
    if event == "opcode":
        ran.add(frame.f_lasti)
    elif theirs:
        theirs(frame, event, arg)


def _restore(profiler: Any) -> None:
    if isinstance(profiler, cProfile.Profile):
        profiler.enable()
    else:
        sys.setprofile(profiler)


# The functions that make up a check


class _Layer(NamedTuple):
    is_certain: bool
    """It is the check, or a function's `__wrapped__`. Any other may be a mere helper, whose None
    means "not found", so it counts only if it is given the check's own arguments."""
    has_arms: bool
    """One of its return instructions has None from several sources."""


def _code_of(check: Any) -> CodeType | None:
    while isinstance(check, partial | MethodType):
        check = check.func if isinstance(check, partial) else check.__func__
    function = check if isinstance(check, FunctionType) else type(check).__call__
    return function.__code__ if isinstance(function, FunctionType) else None


def _layers(check: Any) -> dict[int, _Layer]:
    """The check's function and each one that it holds, as a wrapper does, by the id of its code."""
    layers: dict[int, _Layer] = {}
    waiting, seen = [(check, True)], set()
    while waiting:
        one, is_certain = waiting.pop()
        if callable(one) and not isinstance(one, type) and id(one) not in seen:
            seen.add(id(one))
            if (code := _code_of(one)) and (is_certain or id(code) not in layers):
                has_arms = any(len({*of.values()}) > 1 for of in _returns(code).values())
                layers[id(code)] = _Layer(is_certain, has_arms)
            waiting += [(held, False) for held in _held_by(one)]
            # A function's own frame is judged too, so what it wraps need not prove anything.
            is_certain = is_certain or isinstance(one, FunctionType)
            waiting += [(inner, is_certain) for inner in _wrapped_by(one)]
    return layers


def _wrapped_by(one: Any) -> Iterator[Any]:
    if isinstance(one, partial | MethodType):
        yield one.func if isinstance(one, partial) else one.__func__
    elif isinstance(call := type(one).__call__, FunctionType):
        yield call
    yield getattr(one, "__dict__", {}).get("__wrapped__")


def _held_by(one: Any) -> Iterator[Any]:
    if isinstance(one, partial):
        yield from (*one.args, *one.keywords.values())
    elif not isinstance(one, FunctionType):
        yield from [*getattr(one, "__dict__", {}).values()]
    elif one.__code__.co_name != "<lambda>":
        for cell in one.__closure__ or ():
            with suppress(ValueError):  # it is empty
                yield cell.cell_contents


def _has(frame: FrameType, arguments: tuple[Any, ...]) -> bool:
    values = getargvalues(frame)
    given = [values.locals.get(name) for name in values.args]
    given += values.locals.get(values.varargs or "", ())
    return {*map(id, arguments)} <= {*map(id, given)}


# Reading bytecode

_JUMPS = {*dis.hasjrel}
_ENDS = re.compile(r"RETURN_(VALUE|CONST)|RAISE_VARARGS|RERAISE|JUMP_(FORWARD|BACKWARD).*")
_PUSHES_NOTHING = re.compile(r"(POP|JUMP|DELETE|STORE(?!_FAST_LOAD))_.*|NOP|NOT_TAKEN|EXTENDED_ARG")
_CONSTANT = re.compile(r"(LOAD|RETURN)_CONST|LOAD_SMALL_INT|LOAD_COMMON_CONSTANT")
_NEVER_NONE = re.compile(r"(BUILD|FORMAT)_.*|IS_OP|CONTAINS_OP|UNARY_NOT")
_VARIABLE = re.compile(r"LOAD_FAST(_CHECK|_BORROW)?")
_AFTER_OR = re.compile(r".*(_OR_POP|COPY (TO_BOOL )?POP_JUMP_IF_(TRUE|FALSE) (NOT_TAKEN )?POP_TOP)")
"""The instructions before the None of `found or None`, which is no literal verdict."""


@lru_cache(maxsize=1024)
def _returns(code: CodeType) -> dict[int, dict[int, Source]]:
    """For each return instruction, those that can make a None for it. Both are given by offset."""
    flow = _Flow(code)
    if _says_only_yes(flow.instructions):
        return {}
    return {
        one.offset: dict(flow.made_by(at) if one.opname == "RETURN_CONST" else flow.sources(at))
        for at, one in enumerate(flow.instructions)
        if one.opname in ("RETURN_VALUE", "RETURN_CONST")
    }


def _says_only_yes(steps: list[dis.Instruction]) -> bool:
    """True for `if found: return True` with no assert or other verdict, where None means no."""
    returned = {
        (one if one.opname == "RETURN_CONST" else before).argrepr
        for before, one in pairwise(steps)
        if one.opname in ("RETURN_VALUE", "RETURN_CONST")
    }
    return returned == {"True", "None"} and all(one.opname != "RAISE_VARARGS" for one in steps)


class _Flow:
    """A function's instructions, each with those that can run just before it."""

    def __init__(self, code: CodeType) -> None:
        self.instructions = [*dis.get_instructions(code)]
        index = {one.offset: at for at, one in enumerate(self.instructions)}
        self._before: dict[int, list[tuple[int, bool]]] = defaultdict(list)
        for at, one in enumerate(self.instructions):
            if one.opcode in _JUMPS and one.opname != "END_ASYNC_FOR":
                self._before[index[one.argval]].append((at, True))
            if not _ENDS.fullmatch(one.opname):
                self._before[at + 1].append((at, False))

    def sources(self, start: int) -> Iterator[tuple[int, Source]]:
        """Follow the top of the stack back. A slot is a depth in it, or a variable's name."""
        waiting: list[tuple[int, int | str, bool]] = [(start, 0, False)]
        seen = set()
        while waiting:
            at, slot, was_stored = state = waiting.pop()
            if state in seen:
                continue
            seen.add(state)
            if not self._before[at] and self.instructions[at].opname != "CLEANUP_THROW":
                yield -1, "unknown"  # an argument, or a value from before an exception
            for earlier, jumped in self._before[at]:
                moved = _slot_before(self.instructions[earlier], slot, jumped)
                if moved is None:
                    yield from self.made_by(earlier, was_stored)
                else:
                    waiting.append((earlier, moved, was_stored or isinstance(moved, str)))

    def made_by(self, at: int, was_stored: bool = False) -> Iterator[tuple[int, Source]]:
        one = self.instructions[at]
        if not _CONSTANT.fullmatch(one.opname):
            yield from () if _NEVER_NONE.fullmatch(one.opname) else [(one.offset, one.positions)]
        elif one.argrepr == "None":
            before = " ".join(other.opname for other in self.instructions[max(0, at - 5) : at])
            yield one.offset, "unknown" if was_stored or _AFTER_OR.fullmatch(before) else "literal"


def _slot_before(one: dis.Instruction, slot: int | str, jumped: bool) -> int | str | None:
    """Where the value was before this instruction, or None if this is what made it."""
    if isinstance(slot, str):
        if one.opname == "STORE_FAST":
            return 0 if one.argval == slot else slot
        return None if "STORE_FAST" in one.opname and slot in one.argval else slot
    if one.opname == "SWAP":
        other = int(one.argval) - 1
        return {0: other, other: 0}.get(slot, slot)
    if slot == 0 and _VARIABLE.fullmatch(one.opname):
        return str(one.argval)
    depth = slot - dis.stack_effect(one.opcode, one.arg, jump=jumped)
    return depth if depth >= 0 and (slot > 0 or _PUSHES_NOTHING.fullmatch(one.opname)) else None
