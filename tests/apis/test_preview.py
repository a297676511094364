import shutil

import av
import cv2
import numpy as np
import pytest

from tests.blocks import CALLS, dva, sva, track, write_blocks
from tests.runs import run

PIPELINE = [dict(type=name) for name in ('LoadFrames', 'RandomWarp', 'PackFrames')]


@pytest.fixture
def out(tmp_path):
    return tmp_path / 'out'


@pytest.fixture
def preview(tmp_path, out, monkeypatch):
    monkeypatch.setenv('MMLT_CACHE', str(tmp_path / 'cache'))
    CALLS.clear()
    write_blocks(tmp_path / 'data' / 'yard', [*track(1, range(12), 11, 61), *track(2, range(4), 41, 11)])

    def preview(*options, **settings):
        dataset = dict(type='MOTDataset', roots=['.'], pipeline=PIPELINE, **settings)
        config = tmp_path / 'config.py'
        config.write_text(f'model = dict(input_size=(96, 64))\ntrain_dataloader = dict(dataset={dataset})')
        return run(
            'preview', config, '--data-root', tmp_path / 'data', '--out', out, '--pictures', 1, *options
        )

    return preview


def marked(panel):
    """The rows and columns of the magenta pixels."""
    return np.nonzero((np.abs(panel - np.array([255, 0, 255])) < 50).all(axis=2))


def test_only_what_is_shown_is_prepared(preview, out):
    assert preview('--clip-frames', 2, dva=dva(original_probability=0.99), pair_gap=3) == 0
    assert [kind for kind, _ in CALLS].count('stylize') == 2
    before, after, _ = np.hsplit(cv2.imread(str(out / 'yard-000007.jpg')), 3)
    assert np.median(before) < 20 and np.median(after) > 240
    with av.open(str(out / 'preview.mp4')) as clip:
        assert len(list(clip.decode(video=0))) == 2


@pytest.mark.parametrize('settings, frame', [(dict(sva=sva()), 6), ({}, 7)])
def test_changed_frames_are_picked_if_there_are_any(preview, out, settings, frame):
    assert preview('--clip-frames', 0, **settings) == 0
    assert [file.name for file in out.glob('*.[jm]p*')] == [f'yard-{frame:06d}.jpg']


def test_pastes_are_marked_and_their_masks_shown(preview, out):
    assert preview('--clip-frames', 0, '--masks', sva=sva()) == 0
    before, after, masks, _ = np.hsplit(cv2.imread(str(out / 'yard-000006.jpg'))[32:], 4)
    scale, margin = 544 / 120, (960 - 160 * 544 / 120) / 2
    rows, columns = marked(after)
    assert not len(marked(before)[0])
    assert (columns.min(), rows.min()) == pytest.approx((margin + 40 * scale, 10 * scale), abs=6)
    paste, real = (
        masks[int(25 * scale), int(margin + 48 * scale)],
        masks[int(75 * scale), int(margin + 18 * scale)],
    )
    assert paste.max() > 150 > 2 * real.max()


@pytest.mark.parametrize('name', ['preview.mp4', 'yard-000006.jpg'])
def test_it_replaces_its_own_files_and_no_others(preview, out, name, capsys):
    assert preview('--clip-frames', 1, sva=sva()) == preview('--clip-frames', 2, sva=sva()) == 0
    (out / name).write_text('mine')
    assert preview('--clip-frames', 1, sva=sva()) == 1
    assert name in capsys.readouterr().err and (out / name).read_text() == 'mine'


def test_a_gap_in_the_images_shifts_no_picture(preview, out, tmp_path):
    rows = [*track(1, [0, *range(4, 12)], 11, 61)]
    shutil.rmtree(tmp_path / 'data')
    folder = write_blocks(tmp_path / 'data' / 'yard', rows)
    for number in 2, 3, 4:
        (folder / 'img1' / f'{number:06d}.png').unlink()
    assert preview('--clip-frames', 0) == 0
    assert np.median(cv2.imread(str(out / 'yard-000008.jpg'))[32:, 200:800]) == 7  # the grey tells the frame
