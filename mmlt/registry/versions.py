"""Where OpenMMLab's packages do not fit each other, or the newest Python."""

import importlib.util
from types import SimpleNamespace
from typing import Any

import mmcv
from mmengine.utils import digit_version
from mmengine.utils.dl_utils import misc

from mmlt.core.errors import MmltError


def check_mmcv() -> None:
    """Refuse an mmcv that mmdet would refuse, with the command that repairs it."""
    if not digit_version('2.0.0rc4') <= digit_version(mmcv.__version__) < digit_version('2.2.0'):
        raise MmltError(
            f'mmcv {mmcv.__version__} is installed, and mmdet does not work with it. Run: '
            'pip uninstall -y mmcv mmcv-lite && pip install mmcv-lite==2.1.0'
        )


def restore_find_loader() -> None:
    """Give MMEngine, and nobody else, the ``pkgutil.find_loader`` that Python 3.14 has removed."""

    def find_loader(module: str) -> Any:
        spec = importlib.util.find_spec(module)
        return spec and spec.loader

    misc.pkgutil = SimpleNamespace(find_loader=find_loader)  # It uses nothing else of pkgutil.
