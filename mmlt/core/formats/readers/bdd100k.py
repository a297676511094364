"""BDD100K's box tracking labels and results: a JSON list of frames, usually one file a video."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from mmlt.core.dialects import CROWD, DIALECTS
from mmlt.core.errors import MmltError
from mmlt.core.formats.building import Annotations, build_sequence
from mmlt.core.formats.footage import ImageFootage
from mmlt.core.formats.parsing import head_of, number_tracks, parse_json, results_table
from mmlt.core.formats.readers.base import Reader, Reading, register_reader
from mmlt.core.formats.text import read_text
from mmlt.core.garbage import collector_paused
from mmlt.core.limits import MAX_FRAMES, check_limit
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable

FPS = 5

_BDD100K = DIALECTS['bdd100k']
_CATEGORIES = {name: number for number, name in enumerate(_BDD100K.classes, 1)}
# The detection set's names for three of the classes, and the classes that are scored as crowds are.
_CATEGORIES |= {'person': _CATEGORIES['pedestrian'], 'bike': _CATEGORIES['bicycle']}
_CATEGORIES |= {'motor': _CATEGORIES['motorcycle']}
_CATEGORIES |= dict.fromkeys(('other person', 'other vehicle', 'trailer'), CROWD)
_FRAME_KEY = re.compile(r'"(frameIndex|index)"\s*:\s*"?\d')
_IMAGE_NAME = re.compile(r'(?:.*/)?(.*)-(\d{1,12})\.\w+')


@dataclass(slots=True)
class _Box:
    x1: float
    y1: float
    x2: float
    y2: float


@dataclass(slots=True)
class _Attributes:
    crowd: bool | float | None = None
    Crowd: bool | float | None = None  # in the first release


@dataclass(slots=True)
class _Label:
    category: str
    id: int | str | None = None
    box2d: _Box | None = None
    attributes: _Attributes | None = None
    score: float | None = None


@dataclass(slots=True)
class _Frame:
    name: str = ''
    videoName: str | None = None
    frameIndex: int | None = None
    index: int | None = None  # in the first release
    labels: list[_Label] | None = None


@dataclass(slots=True)
class _Export:
    frames: list[_Frame]


@register_reader('bdd100k')
class BDD100KReader(Reader):
    """A sequence is the frames with one ``videoName``."""

    layout = 'labels/box_track_20/<split>/<name>.json beside images/track/<split>/<name>/'
    zip_members = r'(^|/)box.track[^/]*/.*\.json$'
    result_suffixes = ('.json',)

    def matches(self, path: Path) -> bool:
        head = head_of(path, '.json')
        return (
            '"labels"' in head
            and bool(_FRAME_KEY.search(head))
            and ('"box2d"' in head or '"videoName"' in head)
        )

    @collector_paused()
    def read(self, path: Path, options: Reading) -> list[VideoSequence]:
        videos = _read_videos(path).items()
        return [_sequence_of(name or path.stem, frames, path, options) for name, frames in videos]

    def read_results(self, path: Path, sequence: VideoSequence) -> BoxTable | None:
        if path.suffix.lower() != '.json':
            return None
        videos = _read_videos(path)
        if len(videos) > 1 and sequence.name not in videos:
            raise MmltError(f'{path} has no frame of {sequence.name}. Check that it is the right file.')
        frames = videos.get(sequence.name) or next(iter(videos.values()), {})
        return results_table(*_boxes_in(frames, path), sequence)


def _read_videos(path: Path) -> dict[str, dict[int, _Frame]]:
    """The frames of each video by number. A submission need only name its images, which count from 1."""
    text, kind = read_text(path), "in BDD100K's format"
    if re.match(r'\s*\{', text):
        frames = parse_json(text, _Export, path, kind).frames
    else:
        frames = parse_json(text, list[_Frame], path, kind)

    videos: dict[str, dict[int, _Frame]] = defaultdict(dict)
    for place, frame in enumerate(frames, 1):
        image = _IMAGE_NAME.fullmatch(frame.name)
        number = frame.index if frame.frameIndex is None else frame.frameIndex
        if number is None and image:
            number = int(image[2]) - 1
        if number is None:
            raise MmltError(f'{path}: entry {place} has no frameIndex. Give each frame one, from 0.')
        video = videos[frame.videoName or (image[1] if image else '')]
        if video.setdefault(number, frame) is not frame:
            raise MmltError(f'{path}: entry {place} repeats frame {number}. List each frame once.')
    return videos


def _sequence_of(name: str, frames: dict[int, _Frame], path: Path, options: Reading) -> VideoSequence:
    check_limit(max(frames), MAX_FRAMES, f'{path}: the last frame', 'Number the frames from 0.')
    span = range(max(min(frames), 0), max(frames) + 1)
    has_labels = any(frame.labels is not None for frame in frames.values())
    return build_sequence(
        name,
        path,
        _BDD100K.classes,
        _boxes_in(frames, path)[0] if has_labels else None,
        _find_images(path, name, frames),
        frames=span,
        fps=FPS,
        dialect=options.dialect or _BDD100K,
        unannotated=[number for number in span if number not in frames],
    )


def _boxes_in(frames: dict[int, _Frame], path: Path) -> tuple[Annotations, list[float]]:
    """The boxes of one video, and their scores."""
    numbers, ids, boxes, categories, scores = [], [], [], [], []
    for number, frame in frames.items():
        for label in frame.labels or ():
            if (box := label.box2d) is None:
                continue
            category = _CATEGORIES.get(label.category.strip().lower())
            if category is None:
                raise MmltError(
                    f'{path}, frame {number}: {label.category[:60]!r} is not a class of BDD100K. Use '
                    f'{", ".join(_BDD100K.classes)}.'
                )
            is_crowd = label.attributes and (label.attributes.crowd or label.attributes.Crowd)
            numbers.append(number)
            ids.append(label.id)
            boxes.append((box.x1, box.y1, box.x2, box.y2))
            categories.append(CROWD if is_crowd else category)
            scores.append(1.0 if label.score is None else label.score)

    def locate(row: int) -> str:
        return f'{path}, frame {numbers[row]}, id {ids[row]}'

    labels = [category - 1 for category in categories]
    return Annotations(numbers, number_tracks(ids), boxes, labels, locate=locate), scores


def _find_images(path: Path, video: str, frames: dict[int, _Frame]) -> ImageFootage | None:
    names = {number: frame.name.rpartition('/')[2] for number, frame in frames.items()}
    first, split = names[min(names)], path.parent.name
    for top in path.parents[:4]:
        for folder in f'images/track/{split}', f'images/{split}', 'images', '':
            if (top / folder / video / first).is_file():
                return ImageFootage(names, top / folder / video)
    return None
