"""DVA's assets: for each frame, the mask of its objects and a restyled picture of the scene without them."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmlt.core import cache
from mmlt.core.sequence import VideoSequence
from mmlt.longtail.assets import FrameAssets
from mmlt.longtail.compositing import Cutout, Layer, flatten, mask_of, pixel_box
from mmlt.longtail.models import Segmenter, Stylizer, build_stylizer

_INPAINT_RADIUS = 3
_DILATION = 5  # pixels at the stylizer's size; an undilated mask leaves the object's outline behind
_JPEG_QUALITY = 95


class DVAAssets(FrameAssets):
    """One sequence's masks and backgrounds.

    Args:
        sequence: With ground truth.
        segmenter: The segmenter's settings.
        stylizer: The stylizer's settings.
        prompt: Describes the scene.
        strength: From 0 to 1, how far the stylizer departs from the scene.
    """

    def __init__(
        self,
        sequence: VideoSequence,
        segmenter: Mapping[str, Any],
        stylizer: Mapping[str, Any],
        prompt: str,
        strength: float,
    ) -> None:
        super().__init__(sequence, segmenter)
        self.stylizer = dict(stylizer)
        self.prompt = prompt
        self.strength = strength

    @cached_property
    def paths(self) -> dict[int, tuple[Path, Path]]:
        """Each frame's mask and background."""
        style = cache.key_of(build_stylizer(self.stylizer).fingerprint, self.prompt, self.strength)
        segmenter, paths = self._segmenter_key(), {}
        for frame, digest in self._digests(self.sequence.training_frames.tolist()).items():
            mask = cache.asset_path(
                'masks', '.safetensors', digest, segmenter, self.foreground.at(frame).boxes
            )
            paths[frame] = (mask, cache.asset_path('backgrounds', '.jpg', mask.stem, style))
        return paths

    def mask(self, frame: int) -> np.ndarray:
        """(H, W) whether each pixel is an object's, and so is kept."""
        return mask_of(cache.read_arrays(self.paths[frame][0])['runs'], self.size)

    def restyle(self, frame: int, image: np.ndarray) -> np.ndarray:
        """The frame's own objects, pixel for pixel, on its cached background."""
        mask, path = self.paths[frame]
        data = cache.read(path)
        background = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
        if background is None:
            raise cache.damaged(path)
        objects = Layer.take(image, cache.read_arrays(mask)['runs'])
        return objects.paint(cv2.resize(background, self.size))

    def prepare_masks(self, missing: list[int], segmenter: Segmenter) -> None:
        """Make these frames' masks, each the union of a frame's objects."""

        def segment(frames: list[int]) -> None:
            boxes = {frame: self.foreground.at(frame).boxes for frame in frames}
            for frame, cutouts in zip(frames, self._segment(segmenter, boxes), strict=True):
                objects = map(self._found_or_whole, cutouts, boxes[frame])
                union = flatten(((cutout, True) for cutout in objects), self.size)
                cache.write_arrays(self.paths[frame][0], runs=union.runs)

        title = f'{self.sequence.name}: masks'
        cache.produce(title, missing, lambda f: self.paths[f][0].exists(), segment, segmenter.batch_size)

    def prepare_backgrounds(self, missing: list[int], stylizer: Stylizer) -> None:
        """Make these frames' backgrounds. Seeds come from the keys, so order and sharding do not matter."""

        def stylize(frames: list[int]) -> None:
            paths = [self.paths[frame][1] for frame in frames]
            scenes = [self._empty_scene(frame, stylizer.max_side) for frame in frames]
            styled = stylizer(scenes, self.prompt, self.strength, [int(path.stem[:8], 16) for path in paths])
            for path, image in zip(paths, styled, strict=True):
                _, data = cv2.imencode('.jpg', image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
                cache.write(path, data.tobytes())

        title = f'{self.sequence.name}: backgrounds'
        cache.produce(title, missing, self.exists, stylize, stylizer.batch_size)

    def _found_or_whole(self, cutout: Cutout, box: np.ndarray) -> Cutout:
        """An object that the segmenter missed keeps its whole box, or its label would outlive its pixels."""
        if cutout.fills(box):
            return cutout
        left, top, right, bottom = pixel_box(box, self.size)
        whole = np.ones((bottom - top, right - left), bool)
        return Cutout(np.array([left, top]), whole, np.zeros((*whole.shape, 3), np.uint8))

    def _empty_scene(self, frame: int, max_side: int) -> np.ndarray:
        """The frame with its objects inpainted, at sides that are multiples of 8."""
        scale = min(1, max_side / max(self.size))
        size = [max(8, round(side * scale) // 8 * 8) for side in self.size]
        mask = self.mask(frame).view(np.uint8) * 255
        image, hole = (cv2.resize(x, size, interpolation=cv2.INTER_AREA) for x in (self._image(frame), mask))
        hole = cv2.dilate(hole, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _DILATION + 1,) * 2))
        return cv2.inpaint(image, hole, _INPAINT_RADIUS, cv2.INPAINT_NS)
