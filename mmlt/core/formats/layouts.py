"""Where each benchmark and tool puts the files of a sequence."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mmlt.core.errors import MmltError
from mmlt.core.media import IMAGE_SUFFIXES, VIDEO_SUFFIXES, list_files

logger = logging.getLogger(__name__)

MOT17_DETECTORS = ('SDP', 'FRCNN', 'DPM')  # In order of preference.


@dataclass(frozen=True)
class Layout:
    """The files of one sequence, none of them read yet.

    Attributes:
        name: The sequence's name.
        path: The folder or zip that the user knows it by.
        folder: Where its files are; in the cache for a zip.
        annotations: Its ground truth, if any.
        labels: Its list of classes, if any.
        is_visdrone: Whether ``folder`` holds the images itself, away from the annotations.
    """

    name: str
    path: Path
    folder: Path
    annotations: Path | None
    labels: Path | None = None
    is_visdrone: bool = False

    def video(self) -> Path | None:
        """The only video in the folder, or one beside it that has its name or can belong to nothing else."""
        if len(inside := list_files(self.folder, VIDEO_SUFFIXES)) == 1:
            return self.folder / inside[0]
        parent = self.path.parent
        beside = [parent / name for name in list_files(parent, VIDEO_SUFFIXES)]
        if named := [video for video in beside if self.name in (video.stem, video.name)]:
            return named[0]
        if self.labels and len(beside) == 1:
            exports = {path.stem for path in _children(parent) if _is_zip(path) or _ground_truth(path)}
            return beside[0] if len(exports) == 1 else None
        return None


def copies_of(name: str) -> list[str]:
    """The names under which a benchmark lists one video: three for MOT17, and else just ``name``."""
    match = re.fullmatch(rf'(MOT17-\d\d)(-({"|".join(MOT17_DETECTORS)}))?', name)
    return [f'{match[1]}-{detector}' for detector in MOT17_DETECTORS] if match else [name]


def find_layouts(path: Path) -> list[Layout]:
    """The sequences at or under ``path``, by name, with one copy of each MOT17 video."""
    found: dict[str, Layout] = {}
    for layout in _search(path):
        if (other := found.setdefault(layout.name, layout)) is not layout:
            raise MmltError(
                f'{other.path} and {layout.path} are both named {layout.name}, so their results would '
                'share a file. Rename one, or pass a folder that holds only one.'
            )
    preferred = {next((copy for copy in copies_of(name) if copy in found), name) for name in found}
    if len(preferred) < len(found):
        logger.info('MOT17 lists each video once for each detector; using one copy.')
    return [found[name] for name in sorted(preferred)]


def _search(path: Path, above: tuple[Path, ...] = (), open_zips: bool = True) -> Iterator[Layout]:
    if open_zips and _is_zip(path):
        yield from _search_zip(path)
    elif not path.is_dir() or (real := path.resolve()) in above:  # The second is a loop of links.
        return
    elif layout := _challenge_layout(path):
        yield layout
    elif path.parent.name == 'sequences' and list_files(path, IMAGE_SUFFIXES):
        yield _visdrone_layout(path.parent.parent, path.name)
    else:
        layouts = [
            layout
            for child in _children(path)
            if not (_is_zip(child) and child.with_suffix('').is_dir())  # Already unpacked by the user.
            for layout in _search(child, (*above, real), open_zips)
        ]
        yield from layouts
        # VisDrone's annotations can be scored without their images.
        if not layouts and (path / 'annotations').is_dir():
            yield from (_visdrone_layout(path, n[:-4]) for n in list_files(path / 'annotations', ('.txt',)))


def _search_zip(archive: Path) -> Iterator[Layout]:
    from mmlt.core.formats.unpacking import holds_sequences, unpack_zip

    if not holds_sequences(archive):
        return
    folder = unpack_zip(archive)
    for layout in _search(folder, open_zips=False):
        yield replace(layout, path=archive, name=archive.stem if layout.folder == folder else layout.name)


def _challenge_layout(folder: Path) -> Layout | None:
    truth = _ground_truth(folder)
    if not (truth or (folder / 'seqinfo.ini').is_file() or list_files(folder / 'img1', IMAGE_SUFFIXES)):
        return None
    return Layout(folder.name, folder, folder, truth, _first_file(folder, 'gt/labels.txt', 'labels.txt'))


def _visdrone_layout(root: Path, name: str) -> Layout:
    folder = root / 'sequences' / name
    return Layout(name, folder, folder, _first_file(root, f'annotations/{name}.txt'), is_visdrone=True)


def _ground_truth(folder: Path) -> Path | None:
    return _first_file(folder, 'gt/gt.txt', 'gt.txt')


def _first_file(folder: Path, *names: str) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == '.zip' and path.is_file()


def _children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith(('.', '__MACOSX')))
