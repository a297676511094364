"""Small annotation and result files for tests."""

import json
import zipfile

import cv2
import numpy as np

from mmlt.cli import main
from mmlt.core.formats import ResultFiles, VideoInfo

# Two people for three frames, in MOT17's nine columns.
WALKERS = [[frame, id_, 100 * id_ + frame, 20.5, 30, 60, 1, 1, 0.75] for id_ in (1, 2) for frame in (1, 2, 3)]


def as_text(rows):
    return rows if isinstance(rows, str) else ''.join(','.join(map(str, row)) + '\n' for row in rows)


def write_file(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_text(rows).encode())
    return path


def write_images(folder, names, size=(32, 24)):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        cv2.imwrite(str(folder / name), np.zeros((size[1], size[0], 3), np.uint8))


def write_sequence(folder, rows=WALKERS, labels=None, **info):
    """A sequence folder; ``info`` becomes its seqinfo.ini."""
    if rows is not None:
        write_file(folder / 'gt' / 'gt.txt', rows)
    if labels:
        write_file(folder / 'gt' / 'labels.txt', '\n'.join(labels))
    if info:
        write_file(folder / 'seqinfo.ini', '[Sequence]\n' + ''.join(f'{k}={v}\n' for k, v in info.items()))
    return folder


def write_zip(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, 'w', zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else as_text(content))
    return path


def run_eval(data, results, *options):
    """The JSON of an ``mmlt eval`` that succeeds."""
    path = results.parent / 'scores' / 'scores.json'
    path.unlink(missing_ok=True)
    assert main(['eval', str(data), str(results), '--json', str(path), *options]) == 0
    return json.loads(path.read_text())


def write_results(path, table, classes):
    """Write a result file as mmlt does."""
    with ResultFiles(path.parent, VideoInfo(path.stem, 'a test', tuple(classes), 30)) as files:
        files.write_table(table)
