"""Spans, through the real SDK, and out of the command to a collector on loopback."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import Decision, StaticSampler
from server.serving import as_command, eventually

import signoff
from signoff import Ledger, Tool, Worker
from signoff.cli import tracing
from signoff.testing import ScriptedModel, call
from support import cli, completion, events, fanout, honest, items, model_server, safe, write

REPORT = {"result": "2031", "evidence": [{"source": "doc1", "quote": "ends in 2031"}]}


@pytest.fixture
def spans(monkeypatch):
    """Not as the global provider, which could never be unset."""
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter


def tree(spans):
    """Each span's name, after those of the spans above it."""
    by_id = {span.context.span_id: span for span in spans.get_finished_spans()}

    def path(span):
        return f"{path(by_id[span.parent.span_id])} > {span.name}" if span.parent else span.name

    return [path(span).removeprefix("invoke_workflow fanout > ") for span in by_id.values()]


def look(lease: str):
    raise LookupError(f"The register has no {lease}.")


def looks_then_reports(request):
    return REPORT if request.messages[-1].role == "tool" else call("look", lease="Mill Lane")


def test_spans_nest_as_the_work_does_and_hold_no_content(spans):
    model = ScriptedModel({"name": "acme:large"}, work=looks_then_reports)
    inner = fanout(Worker(tools=[Tool(python=look, effects="none")]))
    result = signoff.run("When?", items(1), team=fanout(Worker(team=inner)), model=model)
    worker = "invoke_agent reader > invoke_agent reader.reader"
    calls = ["chat large", "execute_tool look", "chat large"]
    above = [worker, "invoke_agent reader", "invoke_workflow fanout"]
    assert tree(spans) == [f"{worker} > {name}" for name in calls] + above

    first, tool, second, attempt, _, run = (span.attributes for span in spans.get_finished_spans())
    used = [one[f"gen_ai.usage.{s}_tokens"] for one in (first, second) for s in ("input", "output")]
    assert sum(used) == result.spent.tokens == run["signoff.run.tokens"]
    assert (first["gen_ai.provider.name"], first["gen_ai.operation.name"]) == ("acme", "chat")
    assert (tool["gen_ai.tool.name"], tool["error.type"]) == ("look", "tool_error")
    assert attempt["signoff.task.id"] == Ledger().details("r1").tasks[1].id
    assert (run["signoff.run.id"], run["signoff.run.status"]) == ("r1", "complete")
    written = "".join(span.to_json() for span in spans.get_finished_spans())
    assert not [words for words in ("When?", "ends in", "Mill", "register") if words in written]


def test_a_replayed_step_makes_no_span(spans):
    team = fanout(Worker(tools=[Tool(python=look, effects="none", approval=True)]))
    model = ScriptedModel({"name": "acme:large"}, work=looks_then_reports)
    signoff.run("When?", items(1), team=team, model=model)
    assert all(span.status.is_ok for span in spans.get_finished_spans())
    assert spans.get_finished_spans()[-2].attributes["signoff.blocked"]
    spans.clear()
    Ledger().answer("r1", {"q1": "approve"})
    signoff.resume("r1", team=team, model=model)
    assert [span.name for span in spans.get_finished_spans()][:-2] == [
        "execute_tool look",
        "chat large",
    ]


def test_each_try_of_a_call_and_each_failure_has_its_error_type(spans):
    replies = iter([(503, {"error": "Busy with Mill Lane."}, {}), completion(REPORT)])
    with model_server(lambda _: next(replies)) as server:
        signoff.run("When?", items(1), team=fanout(Worker()), model=server.model())
    signoff.run("When?", items(1), team=fanout(safe(look, attempts=1)))
    ended = spans.get_finished_spans()
    assert [span.attributes.get("error.type") for span in ended] == [
        *("ModelError", None, None, None),
        *("failed", "attempts_exhausted"),
    ]
    assert [span.status.is_ok for span in ended] == [False, True, True, True, False, False]
    assert ended[1].attributes["gen_ai.provider.name"] == "openai"
    assert "Mill" not in ended[0].to_json()


def test_spans_of_the_callers_own_are_above_and_below_ours(spans):
    tracer = trace.get_tracer_provider().get_tracer("theirs")

    def read(brief):
        with tracer.start_as_current_span("below"):
            return honest(brief)

    with tracer.start_as_current_span("above"):
        signoff.run("When?", items(1), team=fanout(safe(read)))
    assert tree(spans)[0] == "above > invoke_workflow fanout > invoke_agent reader > below"


def test_with_nothing_configured_opentelemetry_is_not_even_imported():
    code = """
        import sys, signoff
        from signoff.cli import tracing
        tracing.set_up()
        worker = signoff.Worker(python=lambda _: {"nothing_found": True})
        team = signoff.Team(topology="fanout", workers={"reader": worker})
        assert signoff.run("When?", [signoff.Item(id="a", text="")], team=team).status == "complete"
        assert not {"opentelemetry", "a2a"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, write("plain.py", code)], check=True)


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "http/protobuf"),
        ({}, "extra `otel`"),
        ({"OTEL_TRACES_EXPORTER": "none"}, ""),
    ],
)
def test_an_exporter_that_cannot_be_set_up_is_only_a_warning(variables, said, monkeypatch):
    warnings = []
    monkeypatch.setattr("signoff.cli.terminal.say", lambda text, _: warnings.append(text))
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    for name, value in {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:9", **variables}.items():
        monkeypatch.setenv(name, value)
    tracing.set_up()
    assert [said in text for text in warnings] == [True] * bool(said)


@contextmanager
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for source in ExportTraceServiceRequest.FromString(body).resource_spans:
                (name,) = (a for a in source.resource.attributes if a.key == "service.name")
                found = (span for scope in source.scope_spans for span in scope.spans)
                received.update({one.span_id: (name.value.string_value, one) for one in found})
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    received = {}
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


def callers_of(service, received):
    """The spans of the command under which that service's run took place."""
    spans = dict(received)
    runs = (one for name, one in spans.values() if (name, one.name[:9]) == (service, "invoke_wo"))
    found, span = [], next(runs, None)
    while span and span.parent_span_id in spans:
        name, span = spans[span.parent_span_id]
        found += [span.name] * (name == "signoff")
    return found


WORK = """
    import sys, types

    sys.modules["onnxruntime"] = types.ModuleType("onnxruntime")  # so it leaves by os._exit

    def read(brief):
        return {"result": "2031", "evidence": [{"source": "a.txt", "quote": "2031"}]}
"""
TEAM = """
    topology: pipeline
    model: {{name: served, base_url: "{model}"}}
    mcpServers:
      team:
        command: {python}
        args: [-m, signoff, mcp, --team, inner.yaml, --ledger, mcp.db]
        env: {{OTEL_EXPORTER_OTLP_ENDPOINT: "{collector}", OTEL_SERVICE_NAME: over-mcp}}
    workers:
      far: {{a2a: {{url: "{agent}", token_env: PASS}}}}
      caller: {{tools: [{{use: team, only: [start_run]}}]}}
      last: {{python: "work.py:read"}}
"""
START = {"name": "team__start_run", "arguments": '{"goal": "When?"}'}


def test_one_trace_runs_through_our_a2a_and_mcp_servers(monkeypatch):
    write("work.py", WORK)
    write("a.txt", "It ends in 2031.")
    write("inner.yaml", "topology: pipeline\nworkers: {inner: {python: 'work.py:read'}}")
    report = {"result": "2031", "evidence": [{"source": "a.txt", "quote": "2031"}]}
    starts = completion(calls=[{"id": "c1", "type": "function", "function": START}])
    replies = iter([starts, completion(report)])
    with collector() as (endpoint, received), model_server(lambda _: next(replies)) as model:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        monkeypatch.setenv("OTEL_SERVICE_NAME", "over-a2a")
        with as_command(Path.cwd(), "serve", "--team", "inner.yaml") as agent:
            monkeypatch.delenv("OTEL_SERVICE_NAME")
            places = {"model": model.url, "collector": endpoint, "agent": agent.url}
            team = TEAM.format(python=sys.executable, **places)
            words = ["run", "When?", "a.txt", "--public", "--team", write("team.yaml", team)]
            ran = cli(*words, env=os.environ | {"PASS": agent.token})
            assert ran.returncode == 0, ran.stdout + ran.stderr
            ours = {span.name for service, span in dict(received).values() if service == "signoff"}
            assert "invoke_workflow pipeline" in ours
            over_a2a = eventually(lambda: callers_of("over-a2a", received))
            over_mcp = eventually(lambda: callers_of("over-mcp", received))
    assert over_a2a == ["invoke_agent far", "invoke_workflow pipeline"]
    assert over_mcp[-3:] == ["execute_tool team__start_run", "invoke_agent caller", over_a2a[-1]]


def test_a_call_whose_span_cannot_start_is_interrupted_and_holds_no_funds(monkeypatch):
    class Faulty(StaticSampler):
        def should_sample(self, context, trace_id, name, *more, **named):
            if name.startswith("chat"):
                raise RuntimeError("the sampler broke")
            return super().should_sample(context, trace_id, name, *more, **named)

    provider = TracerProvider(Faulty(Decision.RECORD_AND_SAMPLE), shutdown_on_exit=False)
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    with model_server(lambda _: completion(REPORT)) as server:
        team = fanout(Worker(attempts=1))
        result = signoff.run("When?", items(1), team=team, model=server.model())
    [cut] = events(result, "step_interrupted")
    assert (cut.step, cut.reason) == ("root/1#1/turn-1", "RuntimeError: the sampler broke")
