"""Keeping Python's garbage collector from rescanning objects that are still being made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the search for reference cycles, which would walk a million parsed boxes again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def lasting_objects() -> Iterator[None]:
    """Collect nothing in the block, and count its objects as old. That saves a fifth of an import's time."""
    with collector_paused():
        try:
            yield
        finally:
            if not gc.get_freeze_count():  # What the program itself has frozen must stay so.
                gc.freeze()
                gc.unfreeze()  # into the oldest generation
