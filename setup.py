"""Ships ``configs/`` and ``tools/`` inside the package, in ``.mim``, where OpenMMLab looks for them."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent


class BuildWithMim(build_py):
    """Copies the two folders into a wheel, and links them for an editable install."""

    def run(self) -> None:
        super().run()
        mim = (ROOT if self.editable_mode else Path(self.build_lib)) / 'mmlt' / '.mim'
        shutil.rmtree(mim, ignore_errors=True)
        mim.mkdir(parents=True)
        for name in ('configs', 'tools'):
            if not (self.editable_mode and _link(mim / name, Path('..', '..', name))):
                shutil.copytree(ROOT / name, mim / name, ignore=shutil.ignore_patterns('__pycache__'))


def _link(link: Path, folder: Path) -> bool:
    """Whether a link could be made, which on Windows takes a special right.

    A copy in its place serves only mim: in a checkout, mmlt itself reads ``configs/``.
    """
    try:
        link.symlink_to(folder, target_is_directory=True)
    except OSError:
        return False
    return True


setup(cmdclass={'build_py': BuildWithMim})
