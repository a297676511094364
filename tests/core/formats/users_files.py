"""Small data sets with the oddities of users' files, and the command line to try them on."""

import json
import shlex

import numpy as np

from mmlt.cli import main
from mmlt.core.video import VideoWriter
from tests.mot_files import write_images, write_sequence

SIZE = 160, 96


def walker(frames, id_=1, category=1, left=4, rest=(1,)):
    """Rows of an object that moves 2 pixels a frame. With ``rest=(-1, -1)`` they are results."""
    return [[frame, id_, left + 2 * frame, 30, 16, 40, 1, category, *rest] for frame in frames]


def write_export(folder, rows, names, labels=('crate',), **info):
    """A CVAT export with images."""
    write_images(folder / 'img1', names, SIZE)
    return write_sequence(folder, rows, labels, **info)


def write_video(path, frames):
    """A video whose frame n has the grey level 4n."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with VideoWriter(path, 10) as video:
        for frame in range(frames):
            video.write(np.full((SIZE[1], SIZE[0], 3), 4 * frame % 256, np.uint8))
    return path


class Shell:
    """Runs mmlt in one folder, and keeps what the last command said."""

    def __init__(self, folder, capsys):
        self._folder, self._capsys = folder, capsys
        self.said = ''

    def status(self, line):
        status = main(shlex.split(line))
        self.said = ''.join(self._capsys.readouterr())
        return status

    def run(self, line):
        assert self.status(line) == 0, self.said
        return self.said

    def refusal(self, line):
        assert self.status(line) == 1, self.said
        return self.said

    def json(self, line):
        path = self._folder / 'figures.json'
        path.unlink(missing_ok=True)
        self.run(f'{line} --json {path.name}')
        return json.loads(path.read_text())

    def scores(self, arguments):
        return self.json(f'eval {arguments}')['combined']
