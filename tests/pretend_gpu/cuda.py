"""``torch.cuda`` for the pretend device. It replaces torch's device guard, so it needs a process of its own.

It has no Triton, cuDNN, nvJPEG, NCCL or Inductor, and one stream. ``pytest --gpu`` checks those for real.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import mmengine.device.utils
import torch
import torchvision.io
from torch.optim.optimizer import _foreach_supported_types
from torch.utils._pytree import tree_leaves

from mmlt.ops import kernels
from tests.pretend_gpu.device import PretendDevice, PretendTensor, run_on_host


def constant(value):
    return lambda *args, **kwargs: value


@contextmanager
def pretend_gpu():
    """Make this process see one H100, and yield its `PretendDevice`."""
    device = PretendDevice()
    real_tensor, real_decode = torch.tensor, torchvision.io.decode_jpeg

    class Event:
        def synchronize(self):
            device.wait()

    class Stream(Event):
        def __init__(self, *args):
            self.record_event, self.wait_stream = Event, constant(None)

    class Graph:
        """Like a real one, it writes each replay's results into the tensors of its capture."""

        def replay(self):
            device.replays += 1
            for operator, args, kwargs, captured in self.operators:
                fresh = run_on_host(operator, args, kwargs)
                for old, new in zip(tree_leaves(captured), tree_leaves(fresh), strict=True):
                    if old is not new:
                        old.copy_(new)

    @contextmanager
    def capture(graph, **options):
        device.capture = graph.operators = []
        try:
            yield
        finally:
            device.capture = None

    def tensor(data, *, device=None, **options):
        """The real one uploads without going through the dispatcher."""
        return real_tensor(data, **options).to(device)

    def decode_jpeg(files, mode, target):
        return [image.to(target, non_blocking=True) for image in real_decode(files, mode)]

    answers = {
        'is_available': True,
        'is_bf16_supported': True,
        'is_current_stream_capturing': False,
        'device_count': 1,
        'current_device': 0,
        'get_device_name': 'pretend',
        'get_device_capability': (9, 0),
        'get_arch_list': ['sm_90'],
        'max_memory_allocated': 0,
        'stream': nullcontext(),
        **dict.fromkeys(
            ['_lazy_init', 'manual_seed', 'manual_seed_all', 'reset_peak_memory_stats', 'set_device']
        ),
    }
    cuda = {name: constant(answer) for name, answer in answers.items()}
    patches = [
        mock.patch.multiple(
            torch.cuda, **cuda, Stream=Stream, current_stream=Stream, CUDAGraph=Graph, graph=capture
        ),
        mock.patch.multiple(torch.cuda.device, __enter__=constant(None), __exit__=constant(False)),
        mock.patch.multiple(
            torch.accelerator, is_available=constant(False), current_accelerator=constant(None)
        ),
        mock.patch.object(torch.__future__, '_overwrite_module_params_on_conversion', True),
        mock.patch.object(torch, 'tensor', tensor),
        mock.patch.object(torchvision.io, 'decode_jpeg', decode_jpeg),
        mock.patch.object(mmengine.device.utils, 'DEVICE', 'cuda'),
        mock.patch.object(kernels, '_triton_works', constant(False)),
        torch.backends.cudnn.flags(enabled=False),
        device,
    ]
    torch._C._ensureCUDADeviceGuardSet()
    # Optimisers take their batched form only for the types of tensor that they know.
    _foreach_supported_types.append(PretendTensor)
    torch.utils._foreach_utils._foreach_supported_types.append(PretendTensor)
    with ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        yield device
