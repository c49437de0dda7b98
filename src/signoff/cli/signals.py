"""Being told to stop."""

import signal


def stop_in_order() -> None:
    """On SIGTERM as on Ctrl-C, even where a shell's `&` has told us to ignore the latter."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
