"""SVA's assets: a cut-out for each source box, and from them a layer for each frame pasted into."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from mmlt.core import cache
from mmlt.core.sequence import VideoSequence
from mmlt.longtail.assets import FrameAssets
from mmlt.longtail.compositing import Cutout, Layer, flatten, in_front, mask_of
from mmlt.longtail.models import Segmenter
from mmlt.longtail.sva.plan import Pastes

logger = logging.getLogger(__name__)


class SVAAssets(FrameAssets):
    """One sequence's pastes, ready to paint.

    Cut-outs are the costly part. They depend on nothing but an image, a box and the segmenter, so
    other settings of SVA reuse them.

    Args:
        sequence: With ground truth.
        segmenter: The segmenter's settings.
        pastes: From `plan_pastes`.
        filtered: Crop masks to their boxes and paste by depth, behind nearer real objects too. Otherwise
            whole masks go on top, by ascending id.
    """

    def __init__(
        self, sequence: VideoSequence, segmenter: Mapping[str, Any], pastes: Pastes, filtered: bool
    ) -> None:
        super().__init__(sequence, segmenter)
        self.pastes = pastes
        self.identities = sequence.identities(pastes.ids)
        self.filtered = filtered

    @cached_property
    def paths(self) -> dict[int, tuple[Path, ...]]:
        """Each changed frame's layer."""
        paths: dict[int, tuple[Path, ...]] = {}
        for frame in np.unique(self.pastes.frames).tolist():
            pastes = self.pastes.at(frame)
            images = [self._image_keys[source] for source in (frame, *pastes.source_frames.tolist())]
            boxes = pastes.source_boxes, pastes.boxes, self.foreground.at(frame).boxes
            paths[frame] = (cache.asset_path('layers', '.safetensors', self.filtered, images, *boxes),)
        return paths

    def load(self, frame: int) -> tuple[Layer, np.ndarray]:
        """A frame's layer, and which rows of ``pastes`` it shows."""
        arrays = cache.read_arrays(*self.paths[frame])
        first = np.searchsorted(self.pastes.frames, frame)
        return Layer(arrays['runs'], arrays['pixels']), first + arrays['shown']

    def mask(self, frame: int) -> np.ndarray:
        """(H, W) whether each pixel is pasted."""
        return mask_of(self.load(frame)[0].runs, self.size)

    def shown(self) -> np.ndarray:
        """(N,) which pastes are painted: all but those whose masks, once made, turn out to be empty."""
        shown = np.ones(len(self.pastes), bool)
        for frame, (path,) in self.paths.items():
            if path.exists():
                first, last = np.searchsorted(self.pastes.frames, (frame, frame + 1))
                shown[first:last] = np.isin(np.arange(last - first), _read_shown(path))
        return shown

    def prepare(self, missing: list[int], segmenter: Segmenter) -> None:
        """Make these frames' layers, with one call of the segmenter for each frame that is cut from."""
        wanted = defaultdict(list)
        for frame in missing:
            for source, box in zip(*self._sources(frame), strict=True):
                wanted[source].append(box)

        def uncut(frame: int) -> np.ndarray:
            boxes = np.unique(wanted[frame], axis=0)
            return boxes[[not self._cutout_path(frame, box).exists() for box in boxes]]

        def cut(frames: list[int]) -> None:
            boxes = {frame: uncut(frame) for frame in frames}
            for frame, cutouts in zip(frames, self._segment(segmenter, boxes), strict=True):
                for box, cutout in zip(boxes[frame], cutouts, strict=True):
                    _write_cutout(self._cutout_path(frame, box), cutout)

        name = self.sequence.name
        cache.produce(
            f'{name}: cut-outs', sorted(wanted), lambda f: not len(uncut(f)), cut, segmenter.batch_size
        )
        cache.produce(f'{name}: pastes', missing, self.exists, lambda frames: self._compose(*frames))

    @cached_property
    def _image_keys(self) -> dict[int, str]:
        """What each frame's cut-outs depend on, besides their boxes."""
        digests = self._digests(np.union1d(self.pastes.frames, self.pastes.source_frames).tolist())
        segmenter = self._segmenter_key()
        return {frame: digest + segmenter for frame, digest in digests.items()}

    def _cutout_path(self, frame: int, box: np.ndarray) -> Path:
        return cache.asset_path('cutouts', '.safetensors', self._image_keys[frame], box)

    def _sources(self, frame: int) -> tuple[list[int], np.ndarray]:
        """The frames and boxes that a layer is cut from: its pastes, then real objects in front of them."""
        pastes, real = self.pastes.at(frame), self.foreground.at(frame).boxes
        nearer = real[in_front(real, pastes.boxes) & self.filtered]
        return pastes.source_frames.tolist() + [frame] * len(nearer), np.vstack([pastes.source_boxes, nearer])

    def _compose(self, frame: int) -> None:
        pastes, (sources, source_boxes) = self.pastes.at(frame), self._sources(frame)
        boxes = np.vstack([pastes.boxes, source_boxes[len(pastes) :]])
        cutouts = [
            _read_cutout(self._cutout_path(source, box)).moved(target[:2] - box[:2])
            for source, box, target in zip(sources, source_boxes, boxes, strict=True)
        ]
        order = np.arange(len(boxes))
        if self.filtered:
            cutouts = [cutout.within(box) for cutout, box in zip(cutouts, boxes, strict=True)]
            found = np.array([cutout.fills(box) for cutout, box in zip(cutouts, boxes, strict=True)])
            for track_id in pastes.ids[~found[: len(pastes)]]:
                message = '%s: the mask of track %d is empty, so frame %d goes without that paste.'
                logger.warning(message, self.sequence.name, track_id, frame + 1)
            order = order[found][np.argsort(boxes[found, 3], kind='stable')]
        layer = flatten(((cutouts[index], index < len(pastes)) for index in order.tolist()), self.size)
        shown = np.sort(order[order < len(pastes)])
        cache.write_arrays(*self.paths[frame], runs=layer.runs, pixels=layer.pixels, shown=shown)


def _read_shown(layer: Path) -> np.ndarray:
    """Reads none of the layer's pixels, which for a crowded data set come to gigabytes."""
    try:
        with safe_open(layer, 'numpy') as arrays:
            return arrays.get_tensor('shown')
    except SafetensorError:
        raise cache.damaged(layer) from None


def _write_cutout(path: Path, cutout: Cutout) -> None:
    shape, bits = np.array(cutout.mask.shape), np.packbits(cutout.mask)
    cache.write_arrays(path, corner=cutout.corner, shape=shape, bits=bits, pixels=cutout.patch[cutout.mask])


def _read_cutout(path: Path) -> Cutout:
    arrays = cache.read_arrays(path)
    shape = arrays['shape']
    mask = np.unpackbits(arrays['bits'], count=shape.prod()).view(bool).reshape(shape)
    patch = np.zeros((*shape, 3), np.uint8)
    patch[mask] = arrays['pixels']
    return Cutout(arrays['corner'], mask, patch)
