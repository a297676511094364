"""MOT17 lists each video three times, once for each of its public detectors."""

import re

MOT17_DETECTORS = ('SDP', 'FRCNN', 'DPM')  # In order of preference.
_MOT17_NAME = re.compile(rf'(MOT17-\d\d)(-({"|".join(MOT17_DETECTORS)}))?')


def copies_of(name: str) -> list[str]:
    """The names under which a benchmark lists one video: three for MOT17, and else just ``name``."""
    match = _MOT17_NAME.fullmatch(name)
    return [f'{match[1]}-{detector}' for detector in MOT17_DETECTORS] if match else [name]
