"""Reading frames ahead of the network."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

_READERS = 4


def batches[Item, Result](
    items: Iterable[Item], read: Callable[[Item], Result], size: int
) -> Generator[list[Result], None, None]:
    """``read(item)`` for each item, in order, in lists of ``size`` (the last may be shorter).

    One thread advances ``items`` and others call ``read``, at most two lists ahead of the caller.
    """
    iterator = iter(items)
    with ThreadPoolExecutor(min(size, _READERS)) as readers, ThreadPoolExecutor(1) as feeder:

        def feed() -> list[Future[Result]]:
            return [readers.submit(read, item) for item in islice(iterator, size)]

        ahead = deque(feeder.submit(feed) for _ in range(2))
        while batch := ahead.popleft().result():
            ahead.append(feeder.submit(feed))
            yield [future.result() for future in batch]
