"""The zip that a benchmark's server takes."""

from collections.abc import Iterable
from pathlib import Path

from mmlt.core.formats.copies import copies_of
from mmlt.core.formats.results import find_results
from mmlt.core.sequence import VideoSequence


def write_submission(folder: str | Path, sequences: Iterable[VideoSequence]) -> Path:
    """Pack the result files in ``folder`` into its ``submission.zip``, and return that path.

    MOT17 gets each file under all three detectors' names, and DanceTrack gets a ``tracker`` folder.
    """
    import zipfile

    from mmlt.core.files import atomic_path

    path = Path(folder, 'submission.zip')
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, 'w', zipfile.ZIP_DEFLATED) as archive:
        for sequence in sequences:
            inside = 'tracker/' if sequence.dialect.name == 'dancetrack' else ''
            for name in copies_of(sequence.name):
                archive.write(find_results(path.parent, sequence), f'{inside}{name}.txt')
    return path
