"""Sharing array work between two threads, which NumPy lets run side by side."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice


def map_in_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """``map(work, items)``, a few items ahead of the caller. A lone item is not worth starting a thread."""
    items = iter(items)
    firsts = list(islice(items, 2))
    if len(firsts) < 2:
        yield from map(work, firsts)
        return
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(work, chain(firsts, items), buffersize=4)
