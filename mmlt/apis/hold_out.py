"""Keeps frames back from a run that would otherwise train on everything that it can be tested on."""

import logging

import numpy as np
from mmengine.config import Config

from mmlt.apis.config import datasets_of, preview_sequences
from mmlt.core.errors import MmltError
from mmlt.core.seen import SeenFrames
from mmlt.core.sequence import VideoSequence

logger = logging.getLogger(__name__)


def hold_out(cfg: Config, seen: SeenFrames | None = None) -> None:
    """Keep the last ``cfg.hold_out`` of each training video for testing, in place, if nothing else is there.

    A benchmark with its ``test/`` folder has something else, so it trains on all of ``train/``, as published.
    A training set with a ``split`` of its own is left alone.

    Args:
        cfg: The config.
        seen: The frames that shaped the checkpoint that training starts from.
    """
    share, datasets = cfg.get('hold_out'), list(datasets_of(cfg, ['train_dataloader']))
    if not share or any('split' in dataset for dataset in datasets):
        return
    if not (isinstance(share, float) and 0 < share < 1):
        raise MmltError(
            f'hold_out is the share of each video to keep for testing, such as 0.2, not {share!r}.'
        )
    training, testing = (preview_sequences(cfg, loader) for loader in ('train_dataloader', 'test_dataloader'))
    testing = [sequence for sequence in testing if not sequence.stills]
    seen = seen or SeenFrames()
    if any(map(seen.add('trained', training).unseen, testing)):
        return

    boundary = round(1 - share, 6)
    kept = [sequence.split((0, boundary)) for sequence in training]
    seen = seen.add('trained', kept)
    held = [part for part in map(seen.unseen, testing) if part and not part.unscorable]
    if not (any(map(_has_boxes, kept)) and any(map(_has_boxes, held))):
        return
    for dataset in datasets:
        dataset.split = (0, boundary)
    # Validation may report on the held-out frames, but must not choose an epoch by them.
    for_testing = SeenFrames().add('selected', held)
    validated = filter(None, map(seen.unseen, preview_sequences(cfg, 'val_dataloader')))
    if any(map(for_testing.uses, validated)) and 'checkpoint' in cfg.get('default_hooks', {}):
        cfg.default_hooks.checkpoint.save_best = None
    logger.warning(
        f'The test set has only training videos, so the last {share:.0%} of each is held out for testing. '
        'To train on every frame, add --cfg-options hold_out=0.'
    )


def _has_boxes(sequence: VideoSequence) -> bool:
    """Whether any frame in use has both a picture and a box."""
    rows = sequence.annotations
    if rows is None or not sequence.has_images:
        return False
    return bool(np.isin(rows.frames[rows.labels >= 0], sequence.pictured_frames).any())
