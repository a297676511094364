"""Choosing the device, and refusing a GPU that torch cannot use rather than crawling on the CPU."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from mmlt.core.errors import MmltError
from mmlt.core.gpus import visible_gpu
from mmlt.core.ranks import local_rank

_INSTALL = 'https://pytorch.org/get-started/locally/'
_OR_THE_CPU = 'To run on the CPU instead, set CUDA_VISIBLE_DEVICES=-1.'

_defaults: list[torch.device] = []


def choose_device(requested: str | torch.device | None = None) -> torch.device:
    """The device to work on: by default this rank's GPU, or the CPU on a machine that has none.

    Apple's GPUs are never chosen, since mmlt's operators are not checked on them.

    Args:
        requested: ``cpu``, ``cuda`` or ``cuda:N``. Without it, a `default_device` that is in force decides.

    Raises:
        MmltError: The device is unknown, or torch cannot use the machine's NVIDIA GPU.
    """
    if not requested and _defaults:
        return _defaults[-1]
    parsed = re.fullmatch(r'(cpu|cuda)(?::(\d+))?', str(requested or 'cuda'))
    if parsed is None:
        raise MmltError(f'mmlt does not run on the device {str(requested)!r}. Use cpu, cuda or cuda:N.')
    kind, number = parsed.groups()
    if kind == 'cpu':
        return torch.device('cpu')
    with warnings.catch_warnings(action='ignore'):  # Torch's own remarks; the errors here say the same.
        if not torch.cuda.is_available():
            _refuse_unseen_gpu()
            if requested:
                raise MmltError(f'There is no GPU for {requested}. Leave the device out to use the CPU.')
            return torch.device('cpu')
        count = torch.cuda.device_count()
        index = int(number) if number else local_rank() % count
        if index >= count:
            raise MmltError(f'There is no {requested}. This machine has cuda:0 to cuda:{count - 1}.')
        _refuse_unsupported_gpu(index)
    return torch.device('cuda', index)


@contextmanager
def default_device(device: torch.device) -> Iterator[None]:
    """Give a run's device to the parts that a config builds, such as SAM, which take none themselves."""
    _defaults.append(device)
    try:
        yield
    finally:
        _defaults.pop()


def describe_device(device: torch.device, precision: torch.dtype) -> str:
    """Such as ``cuda:0 (NVIDIA H100 80GB HBM3), bfloat16``."""
    place = f'{device} ({torch.cuda.get_device_name(device)})' if device.type == 'cuda' else 'the CPU'
    return f'{place}, {str(precision).removeprefix("torch.")}'


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 natively, which makes that faster than float32."""
    if device.type == 'cuda':
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()  # Torch 2.11 has no public way to ask.


def _refuse_unseen_gpu() -> None:
    """Raise if the driver lists a GPU that torch does not see, unless the user has hidden it."""
    if (gpu := visible_gpu()) is None:
        return
    if torch.version.cuda is None:
        cause = f'torch {torch.__version__} was built without CUDA. Install a CUDA build from {_INSTALL}.'
    else:
        cause = (
            f'torch {torch.__version__}, built for CUDA {torch.version.cuda}, does not start on its driver '
            f'{gpu.driver}. Update the driver, or install a build for an older CUDA from {_INSTALL}.'
        )
    raise MmltError(f'This machine has a GPU, {gpu.name}, but {cause} {_OR_THE_CPU}')


def _refuse_unsupported_gpu(index: int) -> None:
    """Raise if torch has no code for the GPU, which would otherwise crash at the first operator."""
    major, minor = torch.cuda.get_device_capability(index)
    builds = re.findall(r'(sm|compute)_(\d+)(\d)', ' '.join(torch.cuda.get_arch_list()))
    for form, built_major, built_minor in builds:
        # Machine code runs on later cards of its own generation, and PTX on all later cards.
        same_generation = int(built_major) == major
        if (int(built_major), int(built_minor)) <= (major, minor) and (same_generation or form == 'compute'):
            return
    if builds:  # ROCm names its targets otherwise.
        raise MmltError(
            f'torch {torch.__version__} has no code for {torch.cuda.get_device_name(index)} (compute '
            f'capability {major}.{minor}). Install a build that has from {_INSTALL}: CUDA 12.6 serves '
            f'V100 and GTX 10 cards. {_OR_THE_CPU}'
        )
