"""Short training runs through the command line."""

from mmlt.cli import main
from mmlt.engine.checkpoint import read_checkpoint
from tests.conftest import REPO

TINY = REPO / 'tests' / 'tiny.py'
GS = 'model.reid_head.type=GroupSoftmaxReIDHead'
SMALL_BACKBONE = 'model.backbone.name=test_resnet', 'model.backbone.out_indices=(1,2)'
NO_VALIDATION = 'val_cfg=None', 'val_dataloader=None', 'val_evaluator=None'


def run(*words):
    return main([str(word) for word in words])


def train(data, work, *options, flags=(), config=TINY):
    """Train without validation, and return the exit status."""
    places = '--data-root', data, '--work-dir', work
    return run('train', config, *places, *flags, '--cfg-options', *NO_VALIDATION, *options)


def derived(folder, base=TINY, **settings):
    """A config file that sets a few things over ``base``."""
    lines = [f'{key} = {value!r}\n' for key, value in dict(_base_=str(base), **settings).items()]
    (folder / 'config.py').write_text(''.join(lines))
    return folder / 'config.py'


def weights(path):
    return read_checkpoint(path)['state_dict']


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob('*') if path.is_file()}
