"""Sharing videos among the processes that torchrun starts."""

import os
import time
from collections.abc import Sequence
from itertools import count

from mmlt.core.ranks import global_rank, world_size

_POLL_SECONDS = 0.1
_jobs = count()  # Every process begins its jobs in the same order.


class Ranks:
    """This process's part in one job, and what it knows of the other processes.

    They leave word in torchrun's own store, so none waits unless it asks to.

    Attributes:
        rank: This process's number.
        size: How many processes there are.
    """

    def __init__(self) -> None:
        self.rank, self.size = global_rank(), world_size()
        self._store = None
        if self.size > 1 and os.environ.get('TORCHELASTIC_USE_AGENT_STORE') == 'True':
            from torch.distributed import PrefixStore, TCPStore

            agent = TCPStore(os.environ['MASTER_ADDR'], int(os.environ['MASTER_PORT']))
            attempt = os.environ.get('TORCHELASTIC_RESTART_COUNT')
            self._store = PrefixStore(f'mmlt/{attempt}/{next(_jobs)}', agent)

    def share_of[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        """This process's items. Every process must have listed them in the same order."""
        return items[self.rank :: self.size]

    def finish(self, succeeded: bool) -> None:
        """Tell the others that this process has done its share.

        One that has failed waits for them, since torchrun stops them all as soon as it exits.
        """
        if self._store is not None:
            self._store.add('succeeded', int(succeeded))
            self._store.add('finished', 1)
        if not succeeded:
            self.all_succeed()

    def all_succeed(self) -> bool:
        """Wait for every process to finish, however long their videos are. False if there is no telling."""
        if self._store is None:
            return self.size == 1
        while self._store.add('finished', 0) < self.size:  # Torch's own wait would not hear signals.
            time.sleep(_POLL_SECONDS)
        return self._store.add('succeeded', 0) == self.size
