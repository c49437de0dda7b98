"""Exports spans, if the standard OpenTelemetry variables name a collector."""

import os
import sys
import threading


def _setting(name: str) -> str:
    general = os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
    return (os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or general).strip()


def set_up() -> None:
    """These variables are often set for other programs, so a bad value is only a warning."""
    if not _setting("ENDPOINT") or "otlp" not in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp"):
        return
    from signoff.cli.terminal import say
    from signoff.core.errors import lacks_extra

    try:
        if _setting("PROTOCOL") not in ("", "http/protobuf"):
            raise ValueError("the only OTEL_EXPORTER_OTLP_PROTOCOL is http/protobuf")
        _export()
    except ImportError:
        say(f"warning: No traces are sent: that {lacks_extra('otel')}", "yellow")
    except ValueError as error:
        say(f"warning: No traces are sent: {error}", "yellow")


def _export() -> None:
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    from signoff.runtime.tracing import WORKFLOW

    class FlushedAfterEachRun(BatchSpanProcessor):
        def on_end(self, span: ReadableSpan) -> None:
            super().on_end(span)
            if span.name.startswith(WORKFLOW):
                # In a thread, or a slow collector would hold up a server's other runs.
                flush = threading.Thread(target=self.force_flush)
                flush.start()
                if "onnxruntime" in sys.modules:  # the command will leave with no orderly shutdown
                    flush.join()

    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return  # a wrapper such as opentelemetry-instrument has set one up
    resource = Resource.create({SERVICE_NAME: "signoff"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(FlushedAfterEachRun(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
