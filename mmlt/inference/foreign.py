"""Other libraries' detections as `Detections`. They are recognised by their attributes, not imported."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.limits import MAX_BOXES_PER_FRAME, check_limit
from mmlt.core.structures import Detections

MAX_CLASSES = 100_000

_FORMS = (
    'Give an (N, 6) array or tensor of x1, y1, x2, y2, score and class, supervision.Detections, an '
    'ultralytics result, or mmlt.Detections.'
)


def as_detections(found: Any, size: tuple[int, int] | None = None, embeddings: Any = None) -> Detections:
    """Check one frame's detections, and give them mmlt's types.

    Example:
        >>> as_detections([[10, 20, 50, 120, 0.9, 0]]).scores
        array([0.9])

    Args:
        found: An (N, 6) array or tensor of corners, score and class, or (N, 5) for one class;
            ``supervision.Detections``; an ultralytics result, or its ``boxes``; a mapping with ``boxes``,
            ``scores`` and ``labels``, as torchvision and transformers give; or `Detections`. Any of these
            may be paired with embeddings in a tuple, or be alone in a list. None means no objects.
        size: The frame's (width, height), if known, to notice boxes that are not in its pixels.
        embeddings: (N, D) of any length and scale. They replace those in ``found``.
    """
    found, paired_embeddings = _unwrap(found)
    boxes, scores, labels, own_embeddings = _columns_of(found)
    boxes = _array(boxes, 'boxes')
    boxes = boxes if boxes.size else np.empty((0, 4))
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise MmltError(f'The boxes have shape {boxes.shape}. Give (N, 4): x1, y1, x2, y2.')
    check_limit(len(boxes), MAX_BOXES_PER_FRAME, 'The number of boxes in a frame', 'Suppress duplicates.')
    _check_units(boxes, size)
    vectors = next((v for v in (embeddings, paired_embeddings, own_embeddings) if v is not None), None)
    return Detections(
        boxes=boxes,
        scores=_one_a_box(scores, len(boxes), 'scores', default=1),
        labels=_labels(_one_a_box(labels, len(boxes), 'classes', default=0)),
        embeddings=None if vectors is None else unit_embeddings(vectors, len(boxes)),
        next_boxes=getattr(found, 'next_boxes', None),
    )


def class_names_in(found: Any) -> dict[int, str]:
    """The names that ultralytics or supervision attached to detections or a model, by class number."""
    found, _ = _unwrap(found)
    if isinstance(names := getattr(found, 'names', None), Mapping):
        return {int(number): str(name) for number, name in names.items()}
    if _is_supervision(found) and found.class_id is not None and 'class_name' in found.data:
        return dict(zip(found.class_id.tolist(), map(str, found.data['class_name']), strict=True))
    return {}


def names_in_order(names: Iterable[str] | Mapping[int, str]) -> tuple[str, ...]:
    """Class names as a tuple that labels index. A number that a mapping skips is its own name."""
    if isinstance(names, Mapping):
        return tuple(str(names.get(number, number)) for number in range(max(names, default=-1) + 1))
    return (names,) if isinstance(names, str) else tuple(map(str, names))


def unit_embeddings(embeddings: Any, count: int) -> np.ndarray | None:
    """``count`` vectors of any length as float32 unit vectors. None if there are no boxes."""
    vectors = _array(embeddings, 'embeddings')
    if not count and not vectors.size:
        return None
    if vectors.ndim != 2 or len(vectors) != count or not vectors.size:
        raise MmltError(f'The embeddings have shape {vectors.shape}. Give ({count}, D): one for each box.')
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not np.isfinite(lengths).all():
        raise MmltError('An embedding is not finite. Check the network that makes them.')
    return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32)


def _unwrap(found: Any) -> tuple[Any, Any]:
    """The detections themselves, and the embeddings that they were paired with."""
    embeddings = None
    if isinstance(found, tuple) and len(found) == 2 and not _is_row(found[0]):
        found, embeddings = found
    # Most models answer one frame with a list of one result.
    if isinstance(found, list) and len(found) == 1 and not _is_row(found[0]):
        found = found[0]
    return found, embeddings


def _is_row(item: Any) -> bool:
    """Whether ``item`` is one box's numbers, as opposed to a whole frame's detections."""
    has_length = isinstance(item, list | tuple) or getattr(item, 'ndim', 0) > 0
    if not has_length or not len(item):
        return False
    return isinstance(item[0], int | float) or getattr(item[0], 'ndim', None) == 0


def _is_supervision(found: Any) -> bool:
    return hasattr(found, 'xyxy') and hasattr(found, 'class_id')


def _columns_of(found: Any) -> tuple[Any, Any, Any, Any]:
    """The boxes, scores, labels and embeddings, unchecked. The last three may be None."""
    if found is None:
        return (), None, None, None
    if isinstance(found, Detections):
        return found.boxes, found.scores, found.labels, found.embeddings
    if _is_supervision(found):
        return found.xyxy, found.confidence, found.class_id, found.data.get('embeddings')
    if isinstance(found, Mapping) and 'boxes' in found:
        return found['boxes'], found.get('scores'), found.get('labels'), found.get('embeddings')
    # An ultralytics result has upright or oriented boxes. Either kind also gives the upright box around it.
    holders: list[Any] = [getattr(found, 'boxes', found), getattr(found, 'obb', None)]
    for boxes in holders:
        if hasattr(boxes, 'xyxy') and hasattr(boxes, 'cls'):
            return boxes.xyxy, boxes.conf, boxes.cls, None
    if hasattr(found, 'boxes') and found.boxes is None:
        raise MmltError('The result has no boxes, as from a classifier. Use a model that detects objects.')
    rows = _array(found, 'detections')
    if not rows.size:
        return (), None, None, None
    if rows.ndim != 2 or rows.shape[1] not in (5, 6):
        raise MmltError(f'The detections have shape {rows.shape}. {_FORMS}')
    return rows[:, :4], rows[:, 4], rows[:, 5] if rows.shape[1] == 6 else None, None


def _array(values: Any, what: str) -> np.ndarray:
    """A float64 copy, so that the caller may reuse its buffer."""
    if hasattr(values, 'detach'):  # a tensor, on any device and of any type
        values = values.detach().cpu().double().numpy()
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError):
        raise MmltError(f'The {what} are a {type(values).__name__}, not rows of numbers. {_FORMS}') from None


def _one_a_box(values: Any, count: int, what: str, default: float) -> np.ndarray:
    column = np.full(count, float(default)) if values is None else _array(values, what)
    if column.shape != (count,):
        raise MmltError(f'The {what} have shape {column.shape}. Give ({count},): one for each box.')
    if not np.isfinite(column).all():
        raise MmltError(f'The {what} hold {column[~np.isfinite(column)][0]}. Check the detector.')
    return column


def _labels(numbers: np.ndarray) -> np.ndarray:
    wrong = (numbers != np.floor(numbers)) | (numbers < 0) | (numbers >= MAX_CLASSES)
    if wrong.any():
        raise MmltError(
            f'A detection has the class {numbers[wrong][0]:g}. Classes are whole numbers from 0 to '
            f'{MAX_CLASSES - 1:,}, and the columns are x1, y1, x2, y2, score, class.'
        )
    return numbers.astype(np.int64)


def _check_units(boxes: np.ndarray, size: tuple[int, int] | None) -> None:
    """Refuse the two usual mix-ups, which would otherwise give few tracks and no word."""
    is_inverted = (boxes[:, 2:] < boxes[:, :2]).any(axis=1)
    if 2 * is_inverted.sum() > len(boxes):
        raise MmltError(
            f'The box {boxes[is_inverted][0].round(1).tolist()} ends before it begins. Give corners, '
            'x1, y1, x2, y2, and not a width and a height.'
        )
    if size and min(size) > 4 and len(boxes) and 0 < boxes.max() <= 1.5:
        raise MmltError(
            f'The boxes look like fractions of the frame. Multiply them by its size, {size[0]}x{size[1]}.'
        )
