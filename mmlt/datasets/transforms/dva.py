"""DVA, the dynamic-camera view augmentation."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mmlt.core.sequence import VideoSequence
from mmlt.datasets.transforms.sample import Sample
from mmlt.datasets.transforms.view_augmentation import ViewAugmentation
from mmlt.longtail.dva.assets import DVAAssets
from mmlt.longtail.models import build_segmenter, build_stylizer
from mmlt.longtail.settings import check_fraction, negative_prompt_of, prompt_of
from mmlt.registry import TRANSFORMS

logger = logging.getLogger(__name__)


@TRANSFORMS.register_module()
class DiffusionBackgroundStyle(ViewAugmentation[DVAAssets]):
    """Now and then shows a moving camera's objects on a background that a diffusion model repainted.

    Required keys: ``img``, ``sequence``, ``frame``. Modified key: ``img``.

    Args:
        original_probability: T_s of Eq. 4, the chance that a visit keeps the original. 1 turns DVA off.
        strength: From 0 to 1, how far the background departs from the scene.
        segmenter: ``dict(type='sam', model=...)``, the default, or ``dict(type='grabcut')``.
        stylizer: ``dict(type='diffusion', model=...)``.
        prompts: Describes the scene, for all sequences or by name pattern. Others take the paper's prompts
            if the classes are people, and otherwise one that rules the classes out.
        camera: As for `ViewAugmentation`.
    """

    applies_to = 'moving'

    def __init__(
        self,
        original_probability: float = 0.9,
        strength: float = 0.4,
        segmenter: Mapping[str, Any] | None = None,
        stylizer: Mapping[str, Any] | None = None,
        prompts: str | Mapping[str, str] | None = None,
        camera: str | Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(segmenter, camera)
        check_fraction(original_probability=original_probability, strength=strength)
        self.original_probability, self.strength, self.prompts = original_probability, strength, prompts
        self.stylizer = dict(stylizer or {'type': 'diffusion'})

    def apply(self, sample: Sample) -> None:
        """Swap one frame's background."""
        sample['img'] = self.assets[sample['sequence']].restyle(sample['frame'], sample['img'])

    def _draw(self) -> bool:
        return np.random.random() >= self.original_probability

    def _assets_for(self, sequences: list[VideoSequence]) -> Iterator[DVAAssets]:
        if self.original_probability == 1:
            logger.info('DVA is off, because original_probability is 1.')
            return
        for sequence in sequences:
            if self.stylizer.get('type') == 'diffusion':  # A dataset's sequences share their classes.
                self.stylizer.setdefault('negative_prompt', negative_prompt_of(sequence))
            prompt = prompt_of(sequence, self.prompts)
            yield DVAAssets(sequence, self.segmenter, self.stylizer, prompt, self.strength)

    def _make(self, missing: dict[DVAAssets, list[int]]) -> None:
        segmenter = build_segmenter(self.segmenter)
        for assets, frames in missing.items():
            assets.prepare_masks(frames, segmenter)
        del segmenter  # one model in memory at a time
        stylizer = build_stylizer(self.stylizer)
        for assets, frames in missing.items():
            assets.prepare_backgrounds(frames, stylizer)
