"""COCO's JSON: still images with boxes, or videos as mmdet, ByteTrack and TAO write them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mmlt.core.dialects import CROWD, DIALECTS, Dialect
from mmlt.core.errors import MmltError
from mmlt.core.formats.annotations import benchmark_named
from mmlt.core.formats.building import Annotations, build_sequence
from mmlt.core.formats.footage import ImageFootage
from mmlt.core.formats.parsing import head_of, image_root, number_tracks, parse_json
from mmlt.core.formats.readers.base import Reader, Reading, register_reader
from mmlt.core.formats.text import read_text
from mmlt.core.garbage import collector_paused
from mmlt.core.limits import MAX_CLASSES, MAX_FRAMES, check_limit
from mmlt.core.sequence import VideoSequence

_LIST_OF_OBJECTS = re.compile(r'"(images|annotations|categories|videos)"\s*:\s*\[\s*\{')
_OWN_KEY = re.compile(r'"(file_name|image_id|supercategory|neg_category_ids)"')
_STOCK_NAME = re.compile(r'_?annotations?(\.coco)?|instances(_default)?|labels|result')
# COCO's download has these beside instances_*.json. They have no boxes, or the same ones again.
_OTHER_TASKS = 'captions_', 'person_keypoints_', 'panoptic_', 'stuff_', 'image_info_'
# mmdet's converter lists MOT17's classes whatever it converts, and these are two of them.
_MOT_CLASSES = {1: 'pedestrian', 7: 'static_person'}

_Key = int | str


@dataclass(slots=True)
class _Category:
    id: int
    name: str


@dataclass(slots=True)
class _Video:
    id: _Key
    name: str | None = None
    file_name: str | None = None
    fps: float | None = None


@dataclass(slots=True)
class _Image:
    id: _Key
    file_name: str
    width: int = 0
    height: int = 0
    video_id: _Key | None = None
    frame_id: int | None = None
    frame_index: int | None = None  # TAO's
    mot_frame_id: int | None = None


@dataclass(slots=True)
class _Attributes:
    track_id: _Key | None = None  # CVAT's


@dataclass(slots=True)
class _Annotation:
    image_id: _Key
    category_id: int
    bbox: tuple[float, float, float, float]
    id: _Key | None = None
    iscrowd: bool | float | None = None
    ignore: bool | float | None = None
    mot_instance_id: _Key | None = None
    instance_id: _Key | None = None
    track_id: _Key | None = None
    mot_conf: float = 1
    visibility: float | None = None
    attributes: _Attributes | list[object] | None = None

    @property
    def track(self) -> _Key | None:
        for name in self.mot_instance_id, self.instance_id, self.track_id:
            if name is not None:
                return name
        return self.attributes.track_id if isinstance(self.attributes, _Attributes) else None


@dataclass(slots=True)
class _Contents:
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = field(default_factory=list)
    videos: list[_Video] = field(default_factory=list)


@register_reader('coco')
class COCOReader(Reader):
    """The images with one ``video_id`` are a sequence, and those with none are one of still images."""

    layout = 'a JSON file with images, annotations and categories, and for video a video_id on each image'
    zip_members = r'((^|/)annotations?/[^/]*|coco[^/]*)\.json$'
    is_conversion = True

    def matches(self, path: Path) -> bool:
        if path.name.startswith(_OTHER_TASKS):
            return False
        head = head_of(path, '.json')
        return head.startswith('{') and bool(_LIST_OF_OBJECTS.search(head) and _OWN_KEY.search(head))

    @collector_paused()
    def read(self, path: Path, options: Reading) -> list[VideoSequence]:
        return list(_File(path, options).sequences())


class _File:
    """One JSON file, with its annotations sorted by image."""

    def __init__(self, path: Path, options: Reading) -> None:
        self._path, self._options = path, options
        self._contents = contents = parse_json(read_text(path), _Contents, path, "in COCO's format")
        check_limit(len(contents.categories), MAX_CLASSES, f'{path}: the number of classes', 'List fewer.')
        self._classes = dict(sorted((category.id, category.name.strip()) for category in contents.categories))
        self._boxes: dict[_Key, list[_Annotation]] = {image.id: [] for image in contents.images}
        if len(self._boxes) < len(contents.images) or len(self._classes) < len(contents.categories):
            raise MmltError(f'{path}: two images or two categories share an id. Give each its own.')
        for box in contents.annotations:
            if box.image_id not in self._boxes or box.category_id not in self._classes:
                raise MmltError(
                    f'{path}, annotation {box.id}: image {box.image_id!r} or category {box.category_id} is '
                    'not listed. List it, or delete the annotation.'
                )
            self._boxes[box.image_id].append(box)

        self._is_from_mot = _MOT_CLASSES.items() <= self._classes.items()
        self._target_categories = {box.category_id for box in contents.annotations if box.mot_conf}
        if self._is_from_mot and self._target_categories:
            self._classes = {key: self._classes[key] for key in sorted(self._target_categories)}
        # mmdet counts frame_id from 0, and ByteTrack from 1.
        numbers = (image.frame_id for image in contents.images if image.frame_id is not None)
        self._first_frame_id = min(min(numbers, default=0), 1)

    def sequences(self) -> Iterator[VideoSequence]:
        videos = {video.id: video for video in self._contents.videos}
        images_of: dict[_Key | None, list[_Image]] = defaultdict(list)
        for image in self._contents.images:
            images_of[image.video_id].append(image)
        for key, images in images_of.items():
            yield self._stills(images) if key is None else self._video(videos.get(key, _Video(key)), images)

    def _video(self, video: _Video, images: list[_Image]) -> VideoSequence:
        name = (video.name or video.file_name or f'{self._path.stem}-{video.id}').replace('/', '-')
        by_frame = {self._frame_of(image): image for image in images}
        if len(by_frame) < len(images):
            raise MmltError(f'{self._path}: two images of {name} are the same frame. Correct their frame_id.')
        listed = np.array(sorted(by_frame))
        frames = range(listed[0], listed[-1] + 1, max(np.gcd.reduce(np.diff(listed)), 1))

        benchmark = self._benchmark(name)
        dialect = self._options.dialect or benchmark or DIALECTS['coco']
        classes = {1: dialect.classes[0]} if benchmark and dialect.classes else self._classes
        first = images[0]
        sequence = build_sequence(
            name,
            self._path,
            dict.fromkeys(classes.values()),
            self._annotations(by_frame, classes, dialect),
            self._footage(by_frame),
            frames=frames,
            fps=video.fps if video.fps and video.fps > 0 else None,
            size=(first.width, first.height) if first.width > 0 and first.height > 0 else None,
            dialect=dialect,
            unannotated=np.setdiff1d(np.arange(frames.start, frames.stop, frames.step), listed),
        )
        # A first half does not say how long the whole is, and results may cover the whole.
        is_first_half = 'half' in self._path.stem and 'train' in self._path.stem
        return replace(sequence, length=MAX_FRAMES) if is_first_half else sequence

    def _stills(self, images: list[_Image]) -> VideoSequence:
        by_frame, dialect = dict(enumerate(images)), self._options.dialect or DIALECTS['coco']
        annotations = self._annotations(by_frame, self._classes, dialect)
        if annotations:
            self._refuse_tracks(annotations)
            annotations = replace(annotations, ids=np.arange(1, np.size(annotations.frames) + 1))
        sizes = [(image.width, image.height) for image in images]
        width, height = np.median(sizes, axis=0).astype(int).tolist()
        return build_sequence(
            self._name_of_stills(),
            self._path,
            dict.fromkeys(self._classes.values()),
            annotations,
            self._footage(by_frame),
            frames=range(len(images)),
            size=(width, height) if width > 0 and height > 0 else None,
            dialect=dialect,
            stills=True,
        )

    def _name_of_stills(self) -> str:
        """The file's name or, if a tool gives that to all its exports, the folder's."""
        if not _STOCK_NAME.fullmatch(self._path.stem):
            return self._path.stem
        folder = self._path.parent
        return self._options.name_of(folder.parent if folder.name == 'annotations' else folder)

    def _benchmark(self, name: str) -> Dialect | None:
        """The rules of the MOTChallenge benchmark that a video was converted from, if any."""
        if self._target_categories - {1} and not self._is_from_mot:
            return None
        named = benchmark_named([name, *(folder.name for folder in self._path.parents[:2])])
        # As in MOT text of no known name, MOT17's rules apply if only its class 1 has targets.
        is_like_mot17 = self._is_from_mot and self._target_categories <= {1}
        return named or (DIALECTS['mot17'] if is_like_mot17 else None)

    def _frame_of(self, image: _Image) -> int:
        if image.mot_frame_id is not None:  # A half file's frame_id starts again, but this does not.
            frame = image.mot_frame_id - 1
        elif image.frame_id is not None:
            frame = image.frame_id - self._first_frame_id
        elif image.frame_index is not None:
            frame = image.frame_index
        else:
            raise MmltError(f'{self._path}: image {image.id} has a video_id and no frame_id. Give it one.')
        if not 0 <= frame < MAX_FRAMES:
            raise MmltError(
                f'{self._path}: image {image.id} is frame {frame}. Use frames 0 to {MAX_FRAMES - 1:,}.'
            )
        return frame

    def _annotations(
        self, by_frame: dict[int, _Image], classes: dict[int, str], dialect: Dialect
    ) -> Annotations | None:
        if not self._contents.annotations:
            return None
        rows = [box for image in by_frame.values() for box in self._boxes[image.id]]
        frames = np.repeat(list(by_frame), [len(self._boxes[image.id]) for image in by_frame.values()])
        boxes = np.array([box.bbox for box in rows]).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]

        # Categories of one name are one class, as Roboflow gives a parent category its child's name.
        places = {name: label for label, name in enumerate(dict.fromkeys(classes.values()))}
        label_of = {key: places[name] for key, name in classes.items()}
        labels = np.array([label_of.get(box.category_id, -1) for box in rows], np.int64)
        # A benchmark's rules go by its own class numbers. Elsewhere, a category's id may be any number.
        categories = np.array([box.category_id for box in rows]) if dialect.distractors else labels + 1
        is_crowd = np.array([bool(box.iscrowd or box.ignore) for box in rows], bool)
        is_off = np.array([not box.mot_conf for box in rows], bool)
        categories[(labels < 0) & (categories == CROWD)] = -1
        categories[is_crowd] = CROWD
        labels[is_crowd | is_off] = -1

        visibility = np.array([box.visibility for box in rows], np.float64)  # None becomes NaN.
        visibility[visibility < 0] = np.nan
        is_annotated = dialect.has_visibility if dialect.classes else not (visibility == 1).all()
        return Annotations(
            frames,
            number_tracks([box.track for box in rows]),
            boxes,
            labels,
            categories,
            visibility if is_annotated else None,
            lambda row: f'{self._path}, annotation {rows[row].id} of image {rows[row].image_id}',
        )

    def _footage(self, by_frame: dict[int, _Image]) -> ImageFootage | None:
        names = {frame: image.file_name.replace('\\', '/') for frame, image in by_frame.items()}
        root = image_root(self._path, names[min(names)], 'train')  # Both halves of MOT17 are in train/.
        return ImageFootage(names, root) if root else None

    def _refuse_tracks(self, annotations: Annotations) -> None:
        """As still images, the frames of a video would teach that an object differs from itself."""
        ids = np.asarray(annotations.ids)
        ids = ids[ids >= 0]
        if len(np.unique(ids)) < len(ids):
            raise MmltError(
                f'{self._path} has tracks that span images, but does not say in which video and order. Give '
                'each image a video_id and a frame_id. From CVAT, export "CVAT for video" instead.'
            )
