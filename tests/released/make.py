"""Writes ``stored/``: what a user of the first release, commit acee109, has on disk.

It must run on that commit's code, and not on today's:

    git worktree add /tmp/first-release acee109
    PYTHONPATH=/tmp/first-release python tests/released/make.py

All of it comes from a generated scene. Add the files of a later format beside these, and keep these.
"""

import hashlib
import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

STORED = Path(__file__).resolve().parent / 'stored'
EPOCHS = 60
CONFIG = """
_base_ = '{configs}/_base_/fairmot_recommended.py'
model = dict(
    classes=('person', 'cart'),
    input_size=(128, 96),
    backbone=dict(name='test_byobnet', out_indices=(1,), pretrained=None),
    neck=dict(in_channels=(32,), out_channels=12),
    head=dict(in_channels=12, hidden_channels=12, embed_dim=8, max_detections=20),
    reid_head=dict(type='GroupSoftmaxReIDHead', num_groups=2, embed_dim=8, max_identities=16),
    association=dict(_delete_=True, type='jde', score_threshold=0.3),
)
optim_wrapper = dict(optimizer=dict(lr=2e-2))
train_cfg = dict(max_epochs={epochs})
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    dataset=dict(
        roots=['.'],
        sva=dict(
            type='TailTrajectoryContinuation',
            tail_threshold=5,
            camera='stationary',
            segmenter=dict(type='grabcut'),
        ),
    ),
)
val_cfg = val_dataloader = val_evaluator = None
test_dataloader = dict(num_workers=0, dataset=dict(roots=['.']))
"""


def unpacked_entry(cache: Path, source: Path) -> Path:
    """Where the first release keeps what it unpacks from a zip or a video."""
    status = source.stat()
    key = hashlib.sha256(repr((source.resolve(), status.st_size, status.st_mtime_ns)).encode()).hexdigest()
    return cache / 'unpacked-v1' / key[:24]


def write_data() -> None:
    """One scene as a folder of images, and its first frames as a zip and as a video."""
    from mmlt.core.scene import write_scene

    from mmlt.core.video import VideoWriter, read_image

    plaza = write_scene(Path('data/plaza'), frames=16, size=(128, 96), seed=1, classes=('person', 'cart'))
    rows = np.loadtxt(plaza / 'gt/gt.txt', delimiter=',')
    for name in 'zipped', 'filmed':
        (Path('packed', name) / 'gt').mkdir(parents=True)
        np.savetxt(f'packed/{name}/gt/gt.txt', rows[rows[:, 0] <= 3], '%d,' * 8 + '%.2f')
        shutil.copy(plaza / 'gt/labels.txt', f'packed/{name}/gt')
    Path('packed/zipped/img1').mkdir()
    with VideoWriter('packed/filmed/filmed.mp4', 20) as video:
        for image in sorted((plaza / 'img1').iterdir())[:3]:
            video.write(read_image(image))
            shutil.copy(image, 'packed/zipped/img1')
    shutil.make_archive('packed/zipped', 'zip', 'packed/zipped')
    shutil.rmtree('packed/zipped')


def run_the_release() -> None:
    import mmlt
    from mmlt.cli import main
    from mmlt.core.formats import find_sequences

    def run(line: str) -> None:
        assert main(line.split()) == 0

    configs = Path(mmlt.__file__).parents[1] / 'configs'
    Path('config.py').write_text(CONFIG.format(configs=configs, epochs=EPOCHS))
    run('train config.py --data-root data --work-dir run')
    shutil.copy(f'run/epoch_{EPOCHS}.pth', 'model.pth')
    run('export model.pth model.onnx')
    run('track model.pth data --out results')
    run('eval data results --json scores.json')
    run('tune data model.pth --trials 1')
    for sequence in find_sequences('packed'):
        sequence.image_path(0)


def keep() -> None:
    shutil.rmtree(STORED, ignore_errors=True)
    for folder in 'data', 'packed', 'results':
        shutil.copytree(folder, STORED / folder)
    for file in 'model.pth', 'model.onnx', 'scores.json', 'run/config.py':
        shutil.copy(file, STORED)
    # Locks hold nothing, and digests are remembered under paths that no other machine has.
    shutil.copytree(
        'cache/assets-v1', STORED / 'cache/assets-v1', ignore=shutil.ignore_patterns('locks', 'digests')
    )
    for source in Path('packed/zipped.zip'), Path('packed/filmed/filmed.mp4'):
        shutil.copytree(
            unpacked_entry(Path('cache'), source) / source.name, STORED / 'unpacked' / source.name
        )


if __name__ == '__main__':
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ['MMLT_CACHE'] = str(Path('cache').absolute())
        write_data()
        run_the_release()
        keep()
