"""The client's side of A2A. Only `agent` and `parts` need the extra, so they are imported late."""

import os


def without_sdk_spans() -> None:
    """Call this before the SDK is imported. What the user has set stands.

    Its own tracing is deprecated, makes a span for each poll, and records the words of errors.
    """
    os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
