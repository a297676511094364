import os
import threading
import time

import numpy as np
import pytest

from mmlt.core import cache
from mmlt.core.errors import MmltError


def test_keys_tell_ingredients_apart_and_paths_carry_the_format_version(monkeypatch):
    assert len({cache.key_of('a', 'b'), cache.key_of('ab'), cache.key_of(np.zeros(1), np.zeros(2))}) == 3
    assert cache.key_of(np.zeros(1), np.zeros(2)) != cache.key_of(np.zeros(2), np.zeros(1))
    before = cache.asset_path('masks', '.x', 1)
    monkeypatch.setattr(cache, 'FORMAT_VERSION', cache.FORMAT_VERSION + 1)
    assert cache.asset_path('masks', '.x', 1) != before


def test_digests_follow_content_and_not_names(tmp_path):
    files = [tmp_path / 'a', tmp_path / 'b']
    for file in files:
        file.write_text('same')
        os.utime(file, ns=(1, 1))
    first, second = cache.file_digests(tmp_path, files)
    assert first == second
    time.sleep(0.02)  # a tick of the file system's clock
    files[1].write_text('edit')
    os.utime(files[1], ns=(1, 1))
    assert [digest == first for digest in cache.file_digests(tmp_path, files)] == [True, False]


def test_a_file_that_keeps_changing_does_not_grow_the_index(tmp_path):
    file, sizes = tmp_path / 'a', set()
    for number in range(10, 15):
        file.write_text(str(number))
        os.utime(file, (number, number))
        cache.file_digests(tmp_path, [file])
        sizes.add(cache.asset_path('digests', '.json', str(tmp_path.resolve())).stat().st_size)
    assert len(sizes) == 1


def test_missing_and_damaged_assets_name_the_command(tmp_path):
    with pytest.raises(MmltError, match=r'not in the cache.*mmlt prepare'):
        cache.read_arrays(tmp_path / 'asset')
    (tmp_path / 'asset').write_bytes(b'cut short')
    with pytest.raises(MmltError, match=r'damaged.*mmlt prepare'):
        cache.read_arrays(tmp_path / 'asset')


def test_a_rank_starts_with_its_own_shard_and_stands_in_for_absent_ones(monkeypatch):
    monkeypatch.setenv('RANK', '1')
    monkeypatch.setenv('WORLD_SIZE', '3')
    batches = []
    cache.produce('alone', list(range(9)), lambda frame: frame == 3, batches.append, batch_size=2)
    assert batches == [[1, 4], [7], [2, 5], [8], [0, 6]]


def test_two_ranks_share_the_work_and_each_waits_for_all_of_it(monkeypatch):
    monkeypatch.setenv('WORLD_SIZE', '2')
    made, seen_at_return, started = [], [], threading.Semaphore(0)
    both_working = threading.Barrier(2, timeout=30)

    def make(frames):
        if frames[0] < 2:
            started.release()
            both_working.wait()
        time.sleep(0.02 * (frames[0] % 2))
        made.extend(frames)

    def run():
        cache.produce('together', list(range(6)), made.__contains__, make)
        seen_at_return.append(sorted(made))

    ranks = [threading.Thread(target=run) for _ in range(2)]
    for rank, thread in enumerate(ranks):
        monkeypatch.setenv('RANK', str(rank))
        thread.start()
        assert started.acquire(timeout=30)
    for thread in ranks:
        thread.join()
    assert seen_at_return == [list(range(6))] * 2
