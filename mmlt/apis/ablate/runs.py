"""Compares configs over seeds."""

import hashlib
import json
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock
from mmengine.config import Config

from mmlt.apis.ablate.comparison import write_comparison
from mmlt.apis.config import datasets_of, sequences_of
from mmlt.apis.inference import Tracker, detect_sequence
from mmlt.apis.runner import test, train
from mmlt.core.errors import MmltError
from mmlt.core.files import atomic_path
from mmlt.core.metrics.embeddings import embedding_quality, label_embeddings
from mmlt.engine.checkpoint import plain

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1

#: Embeddings are sampled this often, in seconds. Nearer frames add time and little else.
_SAMPLING = 0.25


def ablate(configs: Sequence[Config], seeds: int, work_dir: Path, pretrained: bool = True) -> str:
    """Train and test each config with seeds 0 to N - 1, and write the comparison into ``work_dir``.

    Finished runs are kept and an interrupted one is resumed. Processes with different configs may share
    the folder.

    Returns:
        The tables, as Markdown.
    """
    names = [Path(cfg.filename).stem for cfg in configs]
    if seeds < 1 or len(set(names)) < len(names):
        raise MmltError('Give at least one seed, and configs with different file names.')
    if int(os.environ.get('WORLD_SIZE', 1)) > 1:
        raise MmltError(
            'An ablation is one process. For several GPUs, start one on each with its own configs.'
        )
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in names}
    for seed in range(seeds):
        for name, cfg in zip(names, configs, strict=True):
            folder = work_dir / name / f'seed_{seed}'
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / '.lock'):
                runs[name].append(_run(cfg, seed, folder, pretrained))
            logger.info(f'{name}, seed {seed}: HOTA {runs[name][-1]["combined"]["HOTA"]:.2f}')
    tables = write_comparison(runs, work_dir)
    logger.info(f'Wrote ablation.md, ablation.csv and the plots to {work_dir}.')
    return tables


def _run(original: Config, seed: int, folder: Path, pretrained: bool) -> dict[str, Any]:
    cfg = Config(original.to_dict(), filename=original.filename)
    cfg.randomness = {**cfg.get('randomness', {}), 'seed': seed}
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None  # the last epoch is tested, never the best
    _claim(
        folder, json.dumps([FORMAT_VERSION, pretrained, plain(cfg.to_dict())], sort_keys=True, default=str)
    )
    record = folder / 'scores.json'
    if not record.exists():
        checkpoint = train(cfg, folder, resume=True, pretrained=pretrained)
        scores = test(cfg, checkpoint, folder)
        if not scores:
            raise MmltError(f'The test set of {cfg.filename} has no ground truth. Use a half split.')
        scores['embeddings'] = _embeddings(cfg, checkpoint)
        with atomic_path(record) as scratch:
            scratch.write_text(json.dumps(scores))
    return json.loads(record.read_text())


def _claim(folder: Path, settings: str) -> None:
    """Refuse to mix runs that were made with other settings into a comparison."""
    stamp, digest = folder / 'settings.sha256', hashlib.sha256(settings.encode()).hexdigest()
    begun = any(folder.glob('*.pth')) or (folder / 'scores.json').exists()
    if begun and stamp.exists() and stamp.read_text() != digest:
        raise MmltError(
            f'{folder} holds a run with other settings. Move it away, or pass another --work-dir.'
        )
    with atomic_path(stamp) as scratch:
        scratch.write_text(digest)


def _embeddings(cfg: Config, checkpoint: Path) -> dict[str, Any]:
    if 'reid_head' not in cfg.model:
        return {}
    training, testing = map(sequences_of, datasets_of(cfg, ('train_dataloader', 'test_dataloader')))
    seen = {sequence.name: sequence.track_ids for sequence in training}
    tracker, samples = Tracker(checkpoint), []
    for sequence in testing:
        sparse = replace(sequence, frames=sequence.frames[:: max(round(_SAMPLING * sequence.fps), 1)])
        found = detect_sequence(tracker, sparse, min_score=0.1)
        samples.append(label_embeddings(sparse, found, seen.get(sequence.name, ())))
    return embedding_quality(samples)
