"""What NVIDIA's driver says of this machine, whether or not an engine can use it."""

import os
import shutil
import subprocess
from typing import NamedTuple


class Gpu(NamedTuple):
    """A GPU's name, and the version of its driver."""

    name: str
    driver: str


def visible_gpu() -> Gpu | None:
    """The first GPU that the driver lists, unless the user has hidden them all."""
    is_hidden = os.environ.get('CUDA_VISIBLE_DEVICES') in ('', '-1')
    if is_hidden or not shutil.which('nvidia-smi'):
        return None
    query = ['nvidia-smi', '--query-gpu=name,driver_version', '--format=csv,noheader']
    listed = subprocess.run(query, capture_output=True, text=True)
    if listed.returncode or not listed.stdout.strip():
        return None
    name, _, driver = listed.stdout.splitlines()[0].rpartition(', ')
    return Gpu(name, driver)
