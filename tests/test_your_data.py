"""The commands of docs/your-data.md give a tracker that works."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from mmlt.apis.demo.scene import write_scene
from mmlt.core.formats import ResultFiles, VideoInfo, find_sequences
from mmlt.core.video import VideoWriter
from tests import blobs
from tests.conftest import REPO
from tests.manual.pages import blocks_of, words_of
from tests.runs import SMALL_BACKBONE, run

WITH_LABELS, WITHOUT_LABELS, *_ = blocks_of(REPO / 'docs' / 'your-data.md')


def commands(block, epochs):
    brief = [*SMALL_BACKBONE, 'model.reid_head.max_identities=64', 'train_dataloader.batch_size=4']
    brief = ['--no-pretrained', '--cfg-options', f'train_cfg.max_epochs={epochs}', *brief]
    for command in block.commands():
        words = words_of(command.replace('facebook/detr-resnet-50', 'blobs'))[1:]
        yield words + brief if words[0] in ('train', 'test') else words


def write_video(path, sequence, frames):
    with VideoWriter(Path(path), 30) as video:
        for frame in frames:
            video.write(sequence.read_frame(frame))


@pytest.mark.long
def test_from_a_cvat_zip_to_onnx(quick_exports, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (scene,) = find_sequences(
        write_scene(Path('scene'), frames=40, size=(160, 96), classes=('person', 'cart'))
    )
    task = VideoInfo('annotations', 'CVAT', scene.classes, scene.fps, scene.size, slice(0, 40, 1))
    with ResultFiles(Path('task'), task, formats=['cvat']) as files:
        files.write_table(scene.annotations)
    shutil.make_archive('exports/gate', 'zip', 'task', 'annotations.xml')
    write_video('exports/gate.mp4', scene, range(40))
    write_video('street.mp4', scene, range(20))

    tracked = []
    for words in commands(WITH_LABELS, epochs=10):
        assert run(*words) == 0
        if words[0] == 'track':
            tracked.append(np.loadtxt('tracks/street.txt', delimiter=','))

    scores = dict(re.findall(r'^(person|cart) +(\d+\.\d+)', capsys.readouterr().out, re.MULTILINE))
    assert min(float(scores['person']), float(scores['cart'])) > 20
    from_torch, from_onnx = tracked
    assert set(from_torch[:, 7]) == {1, 2}
    np.testing.assert_array_equal(from_onnx[:, [0, 1, 7]], from_torch[:, [0, 1, 7]])


def test_from_bare_videos_to_a_trained_tracker(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path('videos').mkdir()
    for name in 'gate', 'yard':
        blobs.write_clip(Path('videos', f'{name}.mp4'), blobs.walk(frames=10))
    label, train = commands(WITHOUT_LABELS, epochs=1)
    assert run(*label) == 0
    found = {s.name: (s.classes, len(s.annotations), len(s.track_ids)) for s in find_sequences('labelled')}
    assert found == dict.fromkeys(['gate', 'yard'], (('person',), 10, 1))
    assert run(*train) == 0
    assert Path('runs/taught/epoch_1.pth').exists()
