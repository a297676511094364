"""A table for spreadsheets and data frames: a header, then a row for each box."""

import csv
from pathlib import Path

from mmlt.core.formats.writers.base import FIELDS, TrackWriter, VideoInfo, named_rows, register_writer
from mmlt.core.spreadsheets import as_text
from mmlt.core.structures import Tracks


@register_writer('csv')
class CSVWriter(TrackWriter):
    """Writes `FIELDS`. A class name that looks like a formula gets an apostrophe in front."""

    suffix = '.csv'

    def __init__(self, path: Path, video: VideoInfo) -> None:
        super().__init__(path, video)
        self._classes = [as_text(name) for name in video.classes]
        self._file = path.open('w', encoding='utf-8', newline='')
        self._table = csv.writer(self._file)
        self._table.writerow(FIELDS)

    def write(self, frame: int, time: float, tracks: Tracks) -> None:
        self._table.writerows(named_rows(frame, time, tracks, self._classes))
        self._file.flush()

    def close(self) -> None:
        self._file.close()
