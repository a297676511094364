"""Tensors that claim to be on a GPU, and a dispatcher that holds them to CUDA's rules.

The values live on the CPU, so results are real. What is pretended is the device: autocast follows CUDA's
rules, ``is_cuda`` branches run, and whatever would make the host wait for a real GPU is counted.
"""

import sys
import traceback
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import torch
import torch.utils.checkpoint
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
READS_A_VALUE = {
    aten._local_scalar_dense,
    aten.item,
    aten.is_nonzero,
    aten.equal,
    aten.nonzero,
    aten.masked_select,
}
TAKES_HOST_INDICES = {
    aten.index,
    aten.index_put_,
    aten._index_put_impl_,
    aten._has_compatible_shallow_copy_type,
}
PRODUCTS = {aten.convolution, aten.convolution_backward, aten.mm, aten.addmm, aten.bmm}


class PretendTensor(torch.Tensor):
    """Says that it is on ``cuda:0``, and keeps its values in ``host``."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        layout = host.shape, host.stride(), host.storage_offset()
        self = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=host.dtype, device='cuda:0')
        self.host = host
        return self

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        raise RuntimeError('A pretend tensor has outlived its device.')

    def __deepcopy__(self, memo):
        values = self.detach().clone()
        is_parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(values, self.requires_grad) if is_parameter else values

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)

    def tolist(self):
        return self.cpu().tolist()

    def record_stream(self, stream):
        """There is one stream."""

    @torch.no_grad()
    def backward(self):
        """Run the graph by hand, since torch's engine would ask the driver for its streams."""
        gradients = {self.grad_fn: {self.output_nr: torch.ones_like(self)}}
        with torch.utils.checkpoint.GraphExecGroup():
            while gradients:
                # The latest operation has all its gradients by now. Parameters come last of all.
                node = max(gradients, key=lambda n: -1 if hasattr(n, 'variable') else n._sequence_nr())
                incoming = gradients.pop(node)
                arguments = [incoming.get(slot) for slot in range(len(node._input_metadata))]
                outgoing = getattr(node, 'apply', node)(*arguments)
                outgoing = outgoing if isinstance(outgoing, tuple) else (outgoing,)
                for (parent, slot), gradient in zip(node.next_functions, outgoing, strict=False):
                    if parent is not None and gradient is not None:
                        _accumulate(gradients.setdefault(parent, {}), slot, gradient, parent)


def _accumulate(sums, slot, gradient, node):
    expected = node._input_metadata[slot]
    gradient = gradient.sum_to_size(expected.shape).to(expected.dtype)
    sums[slot] = sums[slot] + gradient if slot in sums else gradient


class PretendDevice(TorchDispatchMode):
    """Runs every operator on pretend tensors.

    Attributes:
        waits: How often each function made the host wait.
        capture: While a CUDA graph is being captured, the list of its operators.
        replays: How often graphs were replayed.
    """

    def __init__(self):
        super().__init__()
        self.waits = Counter()
        self.capture = None
        self.replays = 0

    def wait(self):
        """Note a wait under the nearest caller outside torch. A capture allows none."""
        if self.capture is not None:
            raise RuntimeError('operation not permitted when stream is capturing')
        for frame, _ in traceback.walk_stack(sys._getframe()):
            path = Path(frame.f_code.co_filename)
            is_inside_torch = 'site-packages/torch/' in path.as_posix() and path.parent.name != 'optim'
            if path.parent != Path(__file__).parent and not is_inside_torch and path.name != 'mock.py':
                self.waits[f'{path.parent.name}/{path.name}'] += 1
                return

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if kwargs.get('pin_memory'):
            kwargs['pin_memory'] = False
        if operator.namespace == 'aten' and operator._can_decompose():  # Inference mode leaves these whole.
            with self:
                return operator.decompose(*args, **kwargs)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        reads_device = any(isinstance(tensor, PretendTensor) for tensor in tensors)
        if operator.overloadpacket is aten.copy_:
            writes_device = isinstance(args[0], PretendTensor)
        else:
            writes_device = kwargs['device'].type == 'cuda' if kwargs.get('device') else reads_device
        if not (reads_device or writes_device):
            return operator(*args, **kwargs)
        self._apply_rules(operator, args, kwargs, tensors, reads_device, writes_device)

        host_args, host_kwargs = tree_map_only(PretendTensor, lambda tensor: tensor.host, (args, kwargs))
        if host_kwargs.get('device'):
            host_kwargs['device'] = torch.device('cpu')
        result = run_on_host(operator, host_args, host_kwargs)
        if self.capture is not None and not operator.is_view and 'empty' not in operator.name():
            self.capture.append((operator, host_args, host_kwargs, result))
        if not writes_device:
            return result
        with torch.inference_mode(args[0].is_inference()) if operator.is_view else nullcontext():
            result = tree_map_only(torch.Tensor, PretendTensor, result)
        return return_and_correct_aliasing(operator, args, kwargs, result)

    def _apply_rules(self, operator, args, kwargs, tensors, reads_device, writes_device):
        family = operator.overloadpacket
        reads_host = any(tensor.dim() and not isinstance(tensor, PretendTensor) for tensor in tensors)
        is_copy = family in (aten.copy_, aten._to_copy)
        is_indexing = family in TAKES_HOST_INDICES and isinstance(args[0], PretendTensor)
        if reads_host and reads_device and not (is_copy or is_indexing):
            raise RuntimeError(f'{operator}: expected all tensors to be on the same device')
        selects_by_mask = family is aten.index and any(t.dtype == torch.bool for t in tensors[1:])
        crosses = (is_copy or family is aten.index) and (reads_host or not writes_device)
        is_queued = self.capture is None and (kwargs.get('non_blocking') or (is_copy and args[2:] == (True,)))
        if family in READS_A_VALUE or selects_by_mask or (crosses and not is_queued):
            self.wait()


def run_on_host(operator, args, kwargs):
    """Products of half types are summed in float32, as on tensor cores."""
    if operator.overloadpacket not in PRODUCTS:
        return operator(*args, **kwargs)
    result = operator(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs)
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(args[0].dtype), result)
