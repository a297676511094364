"""What SVA and DVA share: they plan on the annotations, prepare into the cache, and apply from it."""

import logging
from abc import abstractmethod
from collections import abc
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from mmcv.transforms import BaseTransform

from mmlt.core.errors import MmltError
from mmlt.core.sequence import VideoSequence
from mmlt.datasets.transforms.sample import Sample, frames_of
from mmlt.longtail.assets import FrameAssets
from mmlt.longtail.models import SEGMENTERS, build_model
from mmlt.longtail.settings import camera_of

logger = logging.getLogger(__name__)

Assets = TypeVar('Assets', bound=FrameAssets)


class PlannedTransform(BaseTransform, Generic[Assets]):
    """A transform that paints cached assets onto the unresized frames of one kind of camera.

    Args:
        segmenter: ``dict(type='sam', model=...)``, the default, or ``dict(type='grabcut')``.
        camera: ``'stationary'`` or ``'moving'``, for all sequences or by name pattern. Others take the
            paper's label, or are measured.
    """

    applies_to: ClassVar[str]

    def __init__(
        self, segmenter: abc.Mapping[str, Any] | None, camera: str | abc.Mapping[str, str] | None
    ) -> None:
        self.segmenter = dict(segmenter or {'type': 'sam'})
        self.camera = camera
        self._assets: dict[str, Assets] | None = None
        build_model(self.segmenter, SEGMENTERS)  # fails now on a wrong setting, and loads nothing

    @property
    def assets(self) -> dict[str, Assets]:
        """The assets of each sequence that the transform changes, by name."""
        if self._assets is None:
            raise MmltError(f'{type(self).__name__} has no plan. Use it in a MOTDataset, or call its bind().')
        return self._assets

    def bind(self, sequences: abc.Sequence[VideoSequence]) -> None:
        """Plan the work on a dataset's sequences. Every rank gets the same plan."""
        chosen = [sequence for sequence in sequences if camera_of(sequence, self.camera) == self.applies_to]
        if not chosen:
            message = '%s changes nothing: no sequence has a %s camera. Set `camera` if one does.'
            logger.warning(message, type(self).__name__, self.applies_to)
        self._assets = {assets.sequence.name: assets for assets in self._plan(chosen)}

    def prepare(self, only: abc.Mapping[str, abc.Container[int]] | None = None) -> None:
        """Make the assets that the cache lacks, for all frames or ``only`` for some of each sequence."""
        missing = {
            a: a.missing(None if only is None else only.get(name, ())) for name, a in self.assets.items()
        }
        missing = {assets: frames for assets, frames in missing.items() if frames}
        if missing:
            count = sum(map(len, missing.values()))
            logger.info('%s: preparing %d frames with %s.', type(self).__name__, count, self.segmenter)
            self._make(missing)

    def check_assets(self) -> None:
        """Raise `MmltError` unless the cache has all that training will read."""
        for name, assets in self.assets.items():
            if missing := assets.missing():
                raise MmltError(
                    f'{type(self).__name__} lacks the assets of {len(missing)} frames of {name}. '
                    'Run `mmlt prepare CONFIG` with the same config and options.'
                )

    def transform(self, results: Sample) -> Sample:
        """Change the sample's one or two frames."""
        assets = self.assets.get(results['sequence'])
        if assets is None:
            return results
        frames = frames_of(results)
        for frame in frames:
            image = frame['img']
            if image.shape[1::-1] != assets.size or image.dtype != np.uint8 or frame.get('flip'):
                raise MmltError(
                    f'{type(self).__name__} needs the untouched {assets.size[0]}x{assets.size[1]} frames of '
                    f'{assets.sequence.name}. Put it right after the image loader, before any resizing or '
                    "flipping, and check the size in the sequence's seqinfo.ini."
                )
        if self._draw():
            for frame in frames:
                self.apply(frame)
        return results

    @abstractmethod
    def apply(self, frame: Sample) -> None:
        """Change one frame in place, with no random draw."""

    def _draw(self) -> bool:
        """Whether this visit changes the sample."""
        return True

    @abstractmethod
    def _plan(self, sequences: list[VideoSequence]) -> abc.Iterator[Assets]:
        """The assets of those of the sequences that will change."""

    @abstractmethod
    def _make(self, missing: dict[Assets, list[int]]) -> None:
        """Load the models, make the assets of these frames, and let the models go."""
