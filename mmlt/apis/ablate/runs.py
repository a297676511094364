"""Training and testing each config with each seed, and keeping what is already done."""

import json
import logging
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock
from mmengine.config import Config

from mmlt.apis.ablate.comparison import REPORT_FILES, Run, write_comparison
from mmlt.apis.ablate.measures import measure_embeddings
from mmlt.apis.ablate.paired import paired_config, track_variants
from mmlt.apis.config import datasets_of, resolve_auto, sequences_of
from mmlt.apis.hold_out import hold_out
from mmlt.apis.inference import Tracker
from mmlt.apis.runner import test, train
from mmlt.core.cache import key_of
from mmlt.core.errors import MmltError
from mmlt.core.files import atomic_path
from mmlt.core.formats import find_result_files, read_results
from mmlt.core.head_and_tail import head_threshold_for
from mmlt.core.metrics import count_sequence
from mmlt.core.outputs import check_output
from mmlt.core.ranks import world_size
from mmlt.core.seen import SeenFrames
from mmlt.core.sequence import VideoSequence
from mmlt.engine.checkpoint import plain, read_checkpoint

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2

_STAMP = 'ablation-run.json'


def ablate(
    configs: Sequence[Config], seeds: int, work_dir: Path, pretrained: bool = True, paired: bool = False
) -> str:
    """Train and test each config with seeds 0 to N - 1, and write the comparison into ``work_dir``.

    Finished runs are kept and an interrupted one is resumed. A run whose test data has changed is tested
    again, and one whose training data has changed is set aside and trained again. Processes with different
    configs may share the folder.

    Example:
        >>> configs = [load_config('fairmot_light'), load_config('ablation/fairmot_gs_light')]
        >>> print(ablate(configs, seeds=3, work_dir=Path('work_dirs/ablation')))

    Args:
        configs: The first is what the others are compared with.
        seeds: N.
        work_dir: Holds the runs and the report.
        pretrained: Load the backbone's pretrained weights.
        paired: Train one FairMOT a seed, and on it the embeddings of all the configs, which then share
            their detections.

    Returns:
        The tables, as Markdown.
    """
    named = {Path(cfg.filename).stem: cfg for cfg in configs}
    if seeds < 1 or len(named) < len(configs):
        raise MmltError('Give at least one seed, and configs with different file names.')
    if world_size() > 1:
        raise MmltError(
            'An ablation is one process. For several GPUs, start one on each with its own configs.'
        )
    for name in REPORT_FILES:
        check_output(work_dir / name, work_dir)

    if paired:
        associations = {name: plain(cfg.model.association) for name, cfg in named.items()}
        trials = [_Trial(paired_config(named), work_dir / 'paired', list(named), pretrained, associations)]
    else:
        trials = [_Trial(cfg, work_dir / name, [name], pretrained) for name, cfg in named.items()]
    if len({trial.scored_labels for trial in trials}) > 1:
        raise MmltError(
            'The configs test on different data, so their scores cannot be compared. Give them one test '
            'split, with no frame that any of them trains on.'
        )

    runs: dict[str, list[Run]] = {name: [] for name in named}
    for seed in range(seeds):
        for trial in trials:
            for name, run in trial.run(seed).items():
                runs[name].append(run)
                logger.info(f'{name}, seed {seed}: HOTA {run.scores["combined"]["HOTA"]:.2f}')
    tables = write_comparison(runs, work_dir)
    logger.info(f'Wrote ablation.md, ablation.csv and the plots to {work_dir}.')
    return tables


class _Trial:
    """One model to train with each seed, and the configs that it stands for.

    Args:
        cfg: The model's config.
        folder: Gets a folder for each seed.
        names: Of the configs.
        pretrained: Load the backbone's pretrained weights.
        associations: In the paired mode, the associator's settings for each config.
    """

    def __init__(
        self,
        cfg: Config,
        folder: Path,
        names: list[str],
        pretrained: bool,
        associations: Mapping[str, Any] | None = None,
    ) -> None:
        self.folder, self.names, self.pretrained, self.associations = folder, names, pretrained, associations
        self.cfg = Config(cfg.to_dict(), filename=cfg.filename)
        # The last epoch is tested, never the best.
        self.cfg.val_cfg = self.cfg.val_dataloader = self.cfg.val_evaluator = None
        resolve_auto(self.cfg)
        hold_out(self.cfg)
        self.training, self.testing = (
            [sequence for dataset in datasets_of(self.cfg, [loader]) for sequence in sequences_of(dataset)]
            for loader in ('train_dataloader', 'test_dataloader')
        )
        scored = self._unseen(SeenFrames().add('trained', self.training).to_meta())
        self.scored_labels = key_of([_labels_key(sequence) for sequence in scored])
        self.trained_on, self.tested_on = _data_key(self.training), _data_key(self.testing)

    def run(self, seed: int) -> dict[str, Run]:
        """Each config's scores with one seed, after doing whatever is left to do."""
        cfg = Config(self.cfg.to_dict(), filename=self.cfg.filename)
        cfg.randomness = {**cfg.get('randomness', {}), 'seed': seed}
        folder = self.folder / f'seed_{seed}'
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / f'.seed_{seed}.lock'):
            stamp = _claim(folder, self._settings_key(cfg), self.trained_on)
            tested_on = key_of(self.tested_on, self.associations)
            if stamp.pop('tested_on', None) != tested_on:
                _write_stamp(folder, stamp)  # as untested, since the results may be left half replaced
                checkpoint = train(cfg, folder, resume=True, pretrained=self.pretrained)
                stamp |= {'tested_on': tested_on, **self._test(cfg, checkpoint, folder)}
                _write_stamp(folder, stamp)
        scored = self._unseen(stamp['seen'])
        threshold = head_threshold_for(scored, cfg.test_evaluator.get('head_threshold'))
        return {
            name: _read_run(self._results(folder, name), scored, threshold, embeddings)
            for name, embeddings in zip(self.names, stamp['embeddings'], strict=True)
        }

    def _settings_key(self, cfg: Config) -> str:
        """Changes with any setting that a finished run cannot be tested again under."""
        settings = plain(cfg.to_dict())
        if self.associations is not None:
            del settings['model']['association']
        return key_of(json.dumps([self.pretrained, self.names, settings], sort_keys=True, default=str))

    def _test(self, cfg: Config, checkpoint: Path, folder: Path) -> dict[str, Any]:
        """Write the results, and return what else the report needs."""
        seen = SeenFrames.from_meta(read_checkpoint(checkpoint).get('meta', {})).to_meta()
        scored = self._unseen(seen)
        if not scored:
            raise MmltError(
                f'The test set of {cfg.filename} has no annotated tracks that are new to the model. '
                'Use a half split.'
            )
        if self.associations is None:
            cfg.test_evaluator.out_dir = str(folder / 'results')
            test(cfg, checkpoint, folder)
        if not cfg.model.get('reid_head'):
            return {'seen': seen, 'embeddings': [None]}
        tracker = Tracker(checkpoint, appearance='none')
        if self.associations is not None:
            variants = {self._results(folder, name): self.associations[name] for name in self.names}
            track_variants(tracker, scored, variants)
        return {
            'seen': seen,
            'embeddings': measure_embeddings(tracker, scored, self.training, len(self.names)),
        }

    def _unseen(self, seen: Mapping[str, Any]) -> list[VideoSequence]:
        scorable = [sequence for sequence in self.testing if not sequence.unscorable]
        return list(filter(None, map(SeenFrames.from_meta(seen).unseen, scorable)))

    def _results(self, folder: Path, name: str) -> Path:
        return folder / 'results' if self.associations is None else folder / 'results' / name


def _read_run(
    results: Path, scored: list[VideoSequence], head_threshold: int, embeddings: dict[str, Any] | None
) -> Run:
    counts = {}
    for sequence, path in zip(scored, find_result_files(results, scored), strict=True):
        tracks = read_results(path, sequence)
        counts[sequence.name] = count_sequence(sequence, tracks, head_threshold, by_identity=True)
    return Run(counts, head_threshold, embeddings or {})


def _labels_key(sequence: VideoSequence) -> str:
    rows = sequence.annotations
    columns = () if rows is None else (rows.frames, rows.ids, rows.boxes, rows.labels, rows.categories)
    return key_of(sequence.name, sequence.dialect.name, str(sequence.frames), *columns)


def _data_key(sequences: list[VideoSequence]) -> str:
    """Changes with anything that training or scoring reads of the sequences, but not with their place."""
    parts = []
    for sequence in sequences:
        visibility = None if sequence.annotations is None else sequence.annotations.visibility
        parts += [_labels_key(sequence), visibility, sequence.classes, sequence.fps, sequence.frames_digest()]
    return key_of(*parts)


def _claim(folder: Path, settings: str, trained_on: str) -> dict[str, Any]:
    """The stamp of the run in ``folder``, which is begun afresh unless these settings and data made it."""
    stamp = json.loads((folder / _STAMP).read_bytes()) if (folder / _STAMP).exists() else {}
    if stamp.get('format_version', 0) > FORMAT_VERSION:
        raise MmltError(f'{folder} holds a run of a later mmlt. Upgrade, or pass another --work-dir.')
    if any(folder.glob('*.pth')) or 'tested_on' in stamp:
        if stamp and stamp['settings'] != settings:
            raise MmltError(
                f'{folder} holds a run with other settings. Move it away, or pass another --work-dir.'
            )
        if stamp.get('trained_on') == trained_on:
            return stamp
        spare = next(path for n in count(1) if not (path := folder.with_suffix(f'.old{n}')).exists())
        folder.rename(spare)
        logger.warning(
            f'{folder} is not known to be trained on this data. It is now {spare}, and runs again.'
        )
    stamp = {'format_version': FORMAT_VERSION, 'settings': settings, 'trained_on': trained_on}
    _write_stamp(folder, stamp)
    return stamp


def _write_stamp(folder: Path, stamp: Mapping[str, Any]) -> None:
    with atomic_path(folder / _STAMP) as scratch:
        scratch.write_text(json.dumps(stamp))
