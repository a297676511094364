"""Stopping on SIGTERM and SIGHUP as cleanly as on Ctrl-C."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = [getattr(signal, name) for name in ('SIGTERM', 'SIGHUP') if hasattr(signal, name)]


class Terminated(KeyboardInterrupt):
    """What ``docker stop``, systemd or a closed terminal raises, so that one handler serves them all."""

    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    """Raise `Terminated` on the signals that would kill the process. Ignored ones (``nohup``) stay so."""
    process = os.getpid()

    def interrupt(number: int, frame: FrameType | None) -> None:
        if os.getpid() != process:  # a forked loader worker, which has nothing to save
            os._exit(128 + number)
        for other in handled:  # A closed terminal sends two, and the second must not break the clean-up.
            signal.signal(other, signal.SIG_IGN)
        raise Terminated(number)

    is_main_thread = threading.current_thread() is threading.main_thread()
    handled = [number for number in _SIGNALS if is_main_thread and signal.getsignal(number) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
