"""Sharing array work between two threads, which NumPy lets run side by side."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

_AHEAD = 4  # items


def map_in_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """``map(work, items)``, a few items ahead of the caller. A lone item is not worth starting a thread."""
    items = iter(items)
    firsts = list(islice(items, _AHEAD))
    if len(firsts) < 2:
        yield from map(work, firsts)
        return
    with ThreadPoolExecutor(2) as pool:
        running = deque(pool.submit(work, item) for item in firsts)
        while running:
            result = running.popleft().result()
            running.extend(pool.submit(work, item) for item in islice(items, 1))
            yield result
