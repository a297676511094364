"""Sharing videos among the processes that torchrun starts."""

import os
from collections.abc import Sequence
from datetime import timedelta
from typing import TypeVar

Item = TypeVar('Item')


def rank_and_count() -> tuple[int, int]:
    """This process's number, and how many there are."""
    return int(os.environ.get('RANK', 0)), int(os.environ.get('WORLD_SIZE', 1))


def share_of(items: Sequence[Item]) -> Sequence[Item]:
    """This process's items. Every process must have listed them in the same order."""
    rank, count = rank_and_count()
    return items[rank::count]


def wait_for_all_ranks() -> None:
    """Return once every process has come this far, however long their videos are."""
    if rank_and_count()[1] == 1:
        return
    from torch import distributed

    if distributed.is_initialized():
        distributed.barrier()
        return
    distributed.init_process_group('gloo', timeout=timedelta(days=7))
    distributed.barrier()
    distributed.destroy_process_group()
