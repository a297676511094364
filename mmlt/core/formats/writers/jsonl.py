"""JSON Lines: an object for each box, on a line of its own."""

import json
from pathlib import Path

from mmlt.core.formats.writers.base import FIELDS, TrackWriter, VideoInfo, named_rows, register_writer
from mmlt.core.structures import Tracks


@register_writer('jsonl')
class JSONLinesWriter(TrackWriter):
    """Each object has the keys `FIELDS`. Another program can follow the file as it grows."""

    suffix = '.jsonl'

    def __init__(self, path: Path, video: VideoInfo) -> None:
        super().__init__(path, video)
        self._file = path.open('w', encoding='utf-8', newline='')

    def write(self, frame: int, time: float, tracks: Tracks) -> None:
        for row in named_rows(frame, time, tracks, self.video.classes):
            self._file.write(json.dumps(dict(zip(FIELDS, row, strict=True))) + '\n')
        self._file.flush()

    def close(self) -> None:
        self._file.close()
