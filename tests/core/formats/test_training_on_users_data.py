"""What the readers accept also trains and tracks."""

from pathlib import Path

import pytest

from tests.core.formats.users_files import walker, write_export, write_video
from tests.mot_files import write_zip
from tests.runs import train


@pytest.mark.parametrize('numbers', [[1, 2, 3, 5, 6, 7, 8], range(1700000000050, 1700000000450, 50)])
def test_images_with_gaps_in_their_numbers(shell, numbers):
    rows = [[number, *row[1:]] for number, row in zip(numbers, walker(range(1, 9)), strict=False)]
    write_export(Path('data/clip'), rows, [f'{number:06}.jpg' for number in numbers])
    assert train('data', 'run') == 0
    assert f'{len(numbers)} frames' in shell.run('track run/epoch_1.pth data --out tracks')


def test_an_export_with_a_frame_step_stores_only_its_frames(shell, capsys):
    rows = [[place, *row[1:]] for place, row in enumerate(walker(range(1, 41, 5)), 1)]
    write_zip(Path('data/yard.zip'), {'gt/gt.txt': rows, 'gt/labels.txt': 'crate'})
    write_video(Path('data/yard.mp4'), 40)
    assert train('data', 'run') == 1 and '--frame-step 5' in capsys.readouterr().err
    assert train('data', 'run', flags=['--frame-step', 5]) == 0
    assert sorted(int(path.stem) for path in Path('.cache').rglob('*.jpg')) == list(range(1, 41, 5))


def test_boxes_in_fractions_are_refused_before_training(shell, capsys):
    write_export(Path('data/clip'), [[1, 1, 0.1, 0.3, 0.1, 0.4, 1, 1, 1]], ['000001.jpg'])
    assert train('data', 'run') == 1 and 'fractions of the image' in capsys.readouterr().err
