"""What SVA and DVA, the paper's two camera-view augmentations, share."""

import logging
from abc import abstractmethod
from collections import abc
from typing import Any, ClassVar

import numpy as np
from mmcv.transforms import BaseTransform

from mmlt.core.errors import MmltError
from mmlt.core.sequence import VideoSequence
from mmlt.datasets.transforms.sample import Sample, frames_of
from mmlt.longtail.assets import FrameAssets
from mmlt.longtail.models import build_segmenter
from mmlt.longtail.settings import camera_of

logger = logging.getLogger(__name__)


class ViewAugmentation[Assets: FrameAssets](BaseTransform):
    """A transform that paints cached assets onto the unresized frames of one kind of camera.

    `bind` decides from the annotations what will change, `prepare` makes that into the cache, and `apply`
    paints it.

    Args:
        segmenter: ``dict(type='sam', model=...)``, the default, or the type ``sam_tiles`` or ``grabcut``.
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
        build_segmenter(self.segmenter)  # fails now on a wrong setting, and loads nothing

    @property
    def assets(self) -> dict[str, Assets]:
        """The assets of each sequence that the transform changes, by name."""
        if self._assets is None:
            raise MmltError(
                f'{type(self).__name__} has no sequences. Use it in a MOTDataset, or call its bind().'
            )
        return self._assets

    def bind(self, sequences: abc.Sequence[VideoSequence]) -> None:
        """Decide what will change in a dataset's sequences. Every rank decides alike."""
        videos = [sequence for sequence in sequences if not sequence.stills]
        chosen = [sequence for sequence in videos if camera_of(sequence, self.camera) == self.applies_to]
        if not chosen:
            message = '%s changes nothing: no sequence has a %s camera. Set `camera` if one does.'
            logger.warning(message, type(self).__name__, self.applies_to)
        self._assets = {assets.sequence.name: assets for assets in self._assets_for(chosen)}

    def prepare(self, only: abc.Mapping[str, abc.Container[int]] | None = None) -> None:
        """Make the assets that the cache lacks, for all frames or ``only`` for some of each sequence."""
        missing = {}
        for name, assets in self.assets.items():
            if frames := assets.missing(None if only is None else only.get(name, ())):
                missing[assets] = frames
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
        samples = frames_of(results)
        for sample in samples:
            image = sample['img']
            if image.shape[1::-1] != assets.size or image.dtype != np.uint8 or sample.get('flip'):
                raise MmltError(
                    f'{type(self).__name__} needs the untouched {assets.size[0]}x{assets.size[1]} frames of '
                    f'{assets.sequence.name}. Put it right after the image loader, before any resizing or '
                    "flipping, and check the size in the sequence's seqinfo.ini."
                )
        if self._draw():
            for sample in samples:
                self.apply(sample)
        return results

    @abstractmethod
    def apply(self, sample: Sample) -> None:
        """Change one frame in place, with no random draw."""

    def _draw(self) -> bool:
        """Whether this visit changes the sample."""
        return True

    @abstractmethod
    def _assets_for(self, sequences: list[VideoSequence]) -> abc.Iterator[Assets]:
        """The assets of those of the sequences that will change."""

    @abstractmethod
    def _make(self, missing: dict[Assets, list[int]]) -> None:
        """Load the models, make the assets of these frames, and let the models go."""
