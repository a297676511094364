"""Official checkpoints in mmlt's format. Each module recognises and converts one layout."""

import logging
from pathlib import Path

import torch

from mmlt.apis.convert import cstrack, ctracker, fairmot
from mmlt.core.errors import MmltError
from mmlt.core.files import atomic_path
from mmlt.engine.checkpoint import (
    TRAINING_ONLY,
    build_model,
    describe_model,
    fit_weights,
    read_checkpoint,
    summarize,
)

logger = logging.getLogger(__name__)


def convert(official: Path, out: Path) -> None:
    """Write a checkpoint that is enough to track or, if its head does not fit, to start training from."""
    stored = read_checkpoint(official)
    if out.exists() and out.samefile(official):
        raise MmltError(f'{out} is the official checkpoint itself. Give the converted one another name.')
    stored = stored.get('state_dict') or stored.get('model') or stored
    state = {k.removeprefix('module.'): v for k, v in stored.items() if isinstance(v, torch.Tensor)}
    layout = next((layout for layout in (fairmot, cstrack, ctracker) if layout.matches(state)), None)
    if layout is None:
        raise MmltError(
            f'{official} is not laid out as FairMOT (DLA-34), CenterNet, CSTrack or CTracker saves.'
        )
    config, state = layout.convert(state)
    model = build_model(config)
    defaults = {k: v for k, v in model.state_dict().items() if 'data_preprocessor' in k or 'num_batches' in k}
    state = defaults | {
        key: value.float() if value.is_floating_point() else value for key, value in state.items()
    }
    unfit = fit_weights(model, state, official, ('head.', *TRAINING_ONLY))
    if head := [key for key in unfit if key.startswith('head.')]:
        logger.warning(f'{official} has no weights that fit {summarize(head)}. Train from it with load_from.')
    with atomic_path(out) as scratch:
        weights = {key: value for key, value in state.items() if key not in unfit}
        torch.save({'meta': describe_model(config), 'state_dict': weights}, scratch)
    logger.info(f'Wrote {out}: {config["type"]}.')
