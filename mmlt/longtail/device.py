"""Where the preparation models run."""

import os

import torch


def local_device() -> torch.device:
    """This rank's GPU, or the CPU. It needs no process group."""
    if not torch.cuda.is_available():
        return torch.device('cpu')
    return torch.device('cuda', int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count())


def frames_at_once() -> int:
    """One frame on a CPU. On a GPU, one for each 6 GB of its memory, up to 8."""
    device = local_device()
    if device.type == 'cpu':
        return 1
    return max(1, min(8, torch.cuda.get_device_properties(device).total_memory // 6_000_000_000))
