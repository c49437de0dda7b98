"""OpenTelemetry spans in the GenAI conventions: names, ids and counts, and never any content.

Only a try of a step makes a span, so a replayed step makes none.
"""

import asyncio
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from signoff.core import result
from signoff.core.budget import RUN
from signoff.core.events import StepFinished, StepStarted
from signoff.core.stored import Values
from signoff.runtime.frame import Frame, Run
from signoff.runtime.signals import Signal, Waiting

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

SCOPE = "signoff"
WORKFLOW = "invoke_workflow"


class _Current(NamedTuple):
    tracer: "Tracer"
    span: "Span"
    intent: StepStarted | None


_CURRENT: ContextVar[_Current | None] = ContextVar("traced", default=None)


def _tracer() -> "Tracer | None":
    """None unless a provider is set. Setting one imports the API, so we need not import it to
    look."""
    if not ("opentelemetry.trace" in sys.modules or os.environ.get("OTEL_PYTHON_TRACER_PROVIDER")):
        return None
    from opentelemetry import trace

    provider = trace.get_tracer_provider()
    unset = isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
    return None if unset else provider.get_tracer(SCOPE)


@contextmanager
def of_run(run: Run) -> Iterator[None]:
    """One span for each time that a process drives the run."""
    if (tracer := _tracer()) is None:
        yield
        return
    state, flow = run.journal.state, run.bound_team.team.flow_name
    known = {"gen_ai.workflow.name": flow, "signoff.run.id": run.journal.run}
    with _span(tracer, None, WORKFLOW, flow, known) as span:
        yield
        assert state.stopped
        status, why = result.status(state), state.stopped.stop_reason
        span.set_attributes({"signoff.run.status": status, "signoff.run.stop_reason": why})
        span.set_attribute("signoff.run.tokens", state.spent[RUN].tokens)
        if status not in ("complete", "blocked"):
            _fail(span, why)


def begin_remote_attempt() -> None:
    """Give this asyncio task's spans a trace of their own. They still carry the run's id."""
    if tracer := _tracer():
        from opentelemetry.trace import INVALID_SPAN

        _CURRENT.set(_Current(tracer, INVALID_SPAN, None))


def of_step(frame: Frame, intent: StepStarted) -> AbstractContextManager[object] | None:
    if (current := _CURRENT.get()) is None:
        return None
    known: dict[str, Any] = {
        "signoff.run.id": frame.journal.run,
        "signoff.task.id": intent.task,
        "signoff.step.id": intent.step,
    }
    if intent.model:
        known["gen_ai.provider.name"], name = _provider_and_name(frame, intent.model)
        known |= {"gen_ai.request.model": name, "signoff.model.purpose": intent.name}
        return _span(current.tracer, intent, "chat", name, known, client=True)
    if intent.kind == "tool":
        known |= {"gen_ai.tool.name": intent.name, "gen_ai.tool.call.id": intent.step}
        return _span(current.tracer, intent, "execute_tool", intent.name, known)
    known |= {"gen_ai.agent.name": intent.name, "gen_ai.provider.name": SCOPE}
    remote = frame.members[-1].worker.traits.is_remote
    return _span(current.tracer, intent, "invoke_agent", intent.name, known, client=remote)


def _provider_and_name(frame: Frame, model: str) -> tuple[str, str]:
    named = (one for first in frame.run.bound_team.named_models() for one in first.chain())
    if any(one.name == model and one.base_url for one in named):
        return "openai", model  # the conventions name a compatible server after its API
    provider, _, name = model.partition(":")
    return provider, name or model


@contextmanager
def _span(
    tracer: "Tracer",
    intent: StepStarted | None,
    operation: str,
    name: str,
    attributes: dict[str, Any],
    *,
    client: bool = False,
) -> Iterator["Span"]:
    from opentelemetry.trace import SpanKind

    # An exception's message may quote a prompt or a document, so only its type is kept.
    with tracer.start_as_current_span(
        f"{operation} {name}",
        kind=SpanKind.CLIENT if client else SpanKind.INTERNAL,
        attributes={"gen_ai.operation.name": operation, **attributes},
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        outer = _CURRENT.set(_Current(tracer, span, intent))
        try:
            yield span
        except BaseException as error:
            _record_error(span, error)
            raise
        finally:
            _CURRENT.reset(outer)


def finished(outcome: StepFinished, values: Values) -> None:
    step, spent = outcome.step, outcome.spent
    if not ((current := _CURRENT.get()) and current.intent and current.intent.step == step):
        return
    span = current.span
    if current.intent.kind == "attempt":
        report = values.report(outcome.value)
        span.set_attribute("signoff.report.status", report.status)
        if report.status == "failed":
            _fail(span, report.stop_reason or "failed")
    elif current.intent.kind == "model":
        value = values.load(outcome.value)
        span.set_attribute("gen_ai.response.finish_reasons", [value.get("finish", "stop")])
        for side in ("input", "output") if value.get("usage") else ():
            span.set_attribute(f"gen_ai.usage.{side}_tokens", value["usage"][side])
        if spent and spent.usd is not None:
            span.set_attribute("signoff.usd", spent.usd)
    elif "error" in values.load(outcome.value):
        _fail(span, "tool_error")


def interrupted(step: str, why: BaseException) -> None:
    if (current := _CURRENT.get()) and current.intent and current.intent.step == step:
        _record_error(current.span, why)


def _record_error(span: "Span", why: BaseException) -> None:
    if isinstance(why, Waiting):
        span.set_attribute("signoff.blocked", True)
    elif isinstance(why, asyncio.CancelledError):
        _fail(span, "canceled")
    else:
        _fail(span, why.stop_reason if isinstance(why, Signal) else type(why).__name__)


def _fail(span: "Span", kind: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)
