"""CVAT's XML for video: the export of a task, a job or a project, or what ``--format cvat`` writes."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from mmlt.core.dialects import DIALECTS
from mmlt.core.errors import MmltError
from mmlt.core.formats.building import Annotations, build_sequence
from mmlt.core.formats.cvat_keyframes import Interpolation
from mmlt.core.formats.cvat_xml import Export, parse_export
from mmlt.core.formats.footage import ImageFootage, VideoFootage
from mmlt.core.formats.parsing import head_of
from mmlt.core.formats.readers.base import Reader, Reading, register_reader
from mmlt.core.formats.tracked import TrackedSources
from mmlt.core.limits import MAX_CLASSES, MAX_FRAMES, check_limit
from mmlt.core.media import IMAGE_SUFFIXES, natural_order
from mmlt.core.outputs import record_of
from mmlt.core.sequence import Footage, VideoSequence

logger = logging.getLogger(__name__)

_FRAME_IMAGE = re.compile(r'frame_(\d{6,9})\.\w+')
_MANY_SHAPES = 10  # So many tracks, if none has a second box, were not drawn as tracks.


@register_reader('cvat')
class CVATReader(Reader):
    """Each task or job is a sequence. Its frames are numbered as in the whole video."""

    layout = 'the XML of "CVAT for video", beside images/ or the video'
    zip_members = r'(^|/)annotations\.xml$'

    def __init__(self) -> None:
        self._tracked = TrackedSources()

    def matches(self, path: Path) -> bool:
        head = head_of(path, '.xml')
        is_unfinished = path.name.endswith('.partial.xml')
        return '<annotations' in head and ('<meta' in head or '<track' in head) and not is_unfinished

    def read(self, path: Path, options: Reading) -> Iterator[VideoSequence]:
        return _File(path, options, self._tracked).sequences()


@dataclass(frozen=True)
class _Task:
    """What the XML says of one task or job.

    Attributes:
        key: The ``task_id`` of its tracks; None unless it is part of a project.
        title: Its name in CVAT.
        video: The name of the video file that it was made from.
        frames: Those that were annotated, numbered as in the video; None if not stated.
        offset: What a project's export adds to these numbers.
        size: (width, height) of its frames.
        subset: The folder of its images in a project's export.
        is_job: Whether it is only part of a task.
        is_video: Whether it was made from a video, rather than from images.
    """

    key: str | None
    title: str
    video: str
    frames: range | None
    offset: int
    size: tuple[int, int] | None
    subset: str
    is_job: bool
    is_video: bool


class _File:
    """One XML file and the pictures around it."""

    def __init__(self, path: Path, options: Reading, tracked: TrackedSources) -> None:
        self._path, self._options, self._tracked = path, options, tracked
        self._export = export = parse_export(path)
        self._home = path.parent if path.stem == 'annotations' else path  # What the user named.
        self._classes = _classes_of(export, path)
        self._is_own = export.meta.find('mmlt') is not None
        self._images: dict[Path, _ExportedImages] = {}
        self._interpolation = Interpolation(path)
        if export.other_shapes:
            logger.warning(
                '%s: only boxes are read, and no %s.', path, ' or '.join(sorted(export.other_shapes))
            )

        label_of = {name: label for label, name in enumerate(self._classes)}
        self._labels = np.array(
            [label_of.get(track.get('label', ''), -1) for track in export.tracks], np.int64
        )
        ids = [track.get('id', '') for track in export.tracks]
        are_usable = all(re.fullmatch('0|[1-9][0-9]{0,14}', name) for name in ids) and len(set(ids)) == len(
            ids
        )
        self._ids = np.array(ids, np.int64) if are_usable else np.arange(len(ids))

    def sequences(self) -> Iterator[VideoSequence]:
        tasks, boxes = _tasks_of(self._export.meta, self._path), self._export.boxes
        titles = Counter(task.title for task in tasks)
        # A track's boxes follow one another, so each track is a slice.
        bounds = boxes['track'].searchsorted(np.arange(len(self._ids) + 1)).tolist()
        parts = defaultdict(list)
        for place, track in enumerate(self._export.tracks):
            key = track.get('task_id') if len(tasks) > 1 else tasks[0].key
            parts[key].append(boxes[bounds[place] : bounds[place + 1]])
        if strays := parts.keys() - {task.key for task in tasks}:
            raise MmltError(
                f'{self._path}: a track has task_id {strays.pop()}, which is no task. Export it again.'
            )
        for task in tasks:
            name = self._options.name_of(self._home)
            if task.key is not None:
                name = re.sub(r'[/\\]', '-', task.title)
                name = name if titles[task.title] == 1 and name else f'{name}-{task.key}'
            yield self._sequence(name, task, np.concatenate([boxes[:0], *parts[task.key]]))

    def _sequence(self, name: str, task: _Task, boxes: np.ndarray) -> VideoSequence:
        boxes['frame'] -= task.offset
        name, footage, fps = self._pictures(name, task)
        frames = task.frames
        if frames is None and footage is not None:
            frames = range(int(footage.frames[-1]) + 1)
        if isinstance(footage, VideoFootage) and frames and frames[-1] > footage.frames[-1]:
            raise MmltError(
                f'{self._path} annotates up to frame {frames[-1]}, but {footage.video} ends at frame '
                f'{footage.frames[-1]}. Check that it is the right video, and complete.'
            )
        annotations, deleted = self._annotations(boxes, frames, footage)
        sequence = build_sequence(
            name,
            self._path,
            self._classes,
            annotations,
            footage,
            frames=frames,
            fps=self._options.fps or fps,
            size=task.size,
            dialect=self._options.dialect or DIALECTS['cvat'],
            unannotated=deleted,
            trim_training=not self._is_own,  # A tracker has looked at every frame, and a person may not have.
        )
        # Results may cover the whole video, whose length the images of a part do not tell.
        is_part = frames is not None and (task.is_job or frames.start > 0 or frames.step > 1)
        if is_part and not isinstance(footage, VideoFootage):
            return replace(sequence, length=MAX_FRAMES)
        return (
            replace(sequence, length=max(sequence.length, int(footage.frames[-1]) + 1))
            if footage
            else sequence
        )

    def _annotations(
        self, boxes: np.ndarray, frames: range | None, footage: Footage | None
    ) -> tuple[Annotations, np.ndarray]:
        """A box for every frame in which CVAT shows a track, and the frames that were deleted in CVAT."""
        filled = self._interpolation.fill_in(boxes, frames, None if footage is None else footage.frames)
        sources = filled.sources
        tracks = boxes['track'].astype(np.int64)[sources]
        ids = self._ids[tracks]
        if len(ids) >= _MANY_SHAPES and np.diff(tracks).all() and np.ptp(filled.frames):
            ids[:] = -1  # CVAT exports each shape as a track of one frame.
        visibility = boxes['visibility'][sources]
        annotations = Annotations(
            filled.frames,
            ids,
            filled.corners,
            labels=np.where(boxes['ignored'][sources], -1, self._labels[tracks]),
            visibility=np.where(visibility < 0, np.nan, visibility),
            locate=lambda row: f'{self._path}, line {boxes["line"][sources[row]]:.0f}',
        )
        return annotations, filled.deleted

    def _pictures(self, name: str, task: _Task) -> tuple[str, Footage | None, float | None]:
        """The sequence's name, its footage, and its frame rate if the footage is not to give that."""
        options, meta = self._options, self._export.meta
        if images := self._exported_images(task):
            return name, images, None
        origin = options.origin_of(self._path)
        names = list(dict.fromkeys(filter(None, (name, task.video, Path(task.video).stem, task.title))))
        found = None
        if way := meta.findtext('mmlt/tracked'):
            found = self._tracked.open(origin.resolve().parent / way, task.title, options)
        # A file that came back from CVAT no longer says what was tracked, but its folder's log does.
        found = found or self._tracked.recall([origin.parent, self._home.parent], names, options)
        fps = _number(meta, 'mmlt/fps', self._path) or None
        if found:
            return name if self._is_own else found.name, found.footage, fps or found.fps

        video = options.video_beside(self._path, *names) or options.video_beside(self._home, *names)
        is_drawn = video is not None and record_of(video) is not None
        if video is None or is_drawn:
            if way:
                logger.warning('%s: what was tracked is no longer at %s.', self._path, way)
            return name, None, fps
        logger.info('%s: frames come from %s.', name, video)
        return name, VideoFootage(video), fps

    def _exported_images(self, task: _Task) -> ImageFootage | None:
        folder = self._path.parent / 'images'
        if self._is_own or task.frames is None or not folder.is_dir():
            return None
        if self._home == self._path and len(list(islice(folder.parent.glob('*.xml'), 2))) > 1:
            return None  # They could be those of any of the files.
        if task.key is not None:
            folder /= task.subset
        if folder not in self._images:
            self._images[folder] = _ExportedImages(folder)
        images = self._images[folder]
        if task.is_video and images.numbered:
            return images.by_number(task.frames, task.offset)
        return images.by_order(task.frames, self._options.image_order) if images.names else None


class _ExportedImages:
    """The images of an export. A video's are named ``frame_<number>``, and others keep their own names."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        paths = (path for path in folder.rglob('[!.]*') if path.suffix.lower() in IMAGE_SUFFIXES)
        self.names = sorted(path.relative_to(folder).as_posix() for path in paths)
        self.numbered = {
            int(match[1]): name for name in self.names if (match := _FRAME_IMAGE.fullmatch(name))
        }

    def by_number(self, frames: range, offset: int) -> ImageFootage | None:
        """The images of ``frames``, whose names are ``offset`` higher."""
        files = {frame: self.numbered[frame + offset] for frame in frames if frame + offset in self.numbered}
        return ImageFootage(files, self._folder) if files else None

    def by_order(self, frames: range, order: str | None) -> ImageFootage:
        """All the images as ``frames``. The XML does not name them, so only their order can tell."""
        if len(self.names) != len(frames):
            raise MmltError(
                f'{self._folder} has {len(self.names)} images for a task of {len(frames)} frames, so it is '
                'unclear which is which. Export one task at a time, with no deleted frames.'
            )
        natural = sorted(self.names, key=natural_order)
        if natural != self.names and order is None:
            raise MmltError(
                f"{self._folder}: the images are in one order as text, which is CVAT's default, and in "
                'another if sorted naturally. Pass --image-order text or natural, as the task was made.'
            )
        return ImageFootage(
            dict(zip(frames, self.names if order == 'text' else natural, strict=True)), self._folder
        )


def _classes_of(export: Export, path: Path) -> tuple[str, ...]:
    """The labels that a box can have, and any others that a track of boxes does have."""
    listed = [
        label.findtext('name', '')
        for label in export.meta.iterfind('*/labels/label')
        if label.findtext('type', 'any') in ('any', 'rectangle') and label.find('parent') is None
    ]
    used = [export.tracks[int(track)].get('label', '') for track in np.unique(export.boxes['track'])]
    classes = tuple(dict.fromkeys(listed + used))
    if '' in classes:
        raise MmltError(f'{path}: a track or a label has no name. Give it one.')
    check_limit(len(classes), MAX_CLASSES, f'{path}: the number of classes', 'Use fewer labels.')
    return classes or ('object',)


def _tasks_of(meta: Element, path: Path) -> list[_Task]:
    """A project's export numbers the frames of the tasks in a subset one after another."""
    members = meta.findall('project/tasks/task')
    tasks: list[_Task] = []
    offsets: Counter[str] = Counter()
    for element in members or [*meta.findall('task'), *meta.findall('job'), Element('task')][:1]:
        frames, subset = _frames_of(element, path), element.findtext('subset') or 'default'
        sides = [
            int(_number(element, tag, path) or _number(meta, tag, path))
            for tag in ('original_size/width', 'original_size/height')
        ]
        tasks.append(
            _Task(
                key=element.findtext('id', '') if members else None,
                title=element.findtext('name', ''),
                video=element.findtext('source') or meta.findtext('source', ''),
                frames=frames,
                offset=offsets[subset],
                size=(sides[0], sides[1]) if all(sides) else None,
                subset=subset,
                is_job=element.tag == 'job',
                is_video=element.findtext('mode') != 'annotation',
            )
        )
        offsets[subset] += frames.start + frames.step * len(frames) if frames else 0
    check_limit(
        sum(offsets.values()), 2 * MAX_FRAMES, f'{path}: the number of frames', 'Export task by task.'
    )
    return tasks


def _frames_of(task: Element, path: Path) -> range | None:
    start, last, count = (int(_number(task, tag, path)) for tag in ('start_frame', 'stop_frame', 'size'))
    stated_step = re.search(r'step\s*=\s*0*([1-9]\d{0,6})', task.findtext('frame_filter', ''))
    step = int(stated_step[1]) if stated_step else 1
    if not last and not count:
        return None
    frames = range(start, last + 1 if last else start + count * step, step)[: count or None]
    if not frames:
        raise MmltError(f'{path}: stop_frame {last} is before start_frame {start}. Export it again.')
    check_limit(frames[-1] + 1, MAX_FRAMES, f'{path}: the last frame', 'Split the video.')
    return range(start, frames[-1] + 1, step)


def _number(element: Element, tag: str, path: Path) -> float:
    """The number in a child element; 0 if there is none."""
    text = element.findtext(tag, '').strip() or '0'
    if not re.fullmatch(r'[0-9]{1,12}(\.[0-9]*)?', text):
        raise MmltError(f'{path}: <{tag}> is {text[:40]!r}. Write a number that is not negative.')
    return float(text)
