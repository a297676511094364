"""Compiling for real GPUs, which needs none and finds what the interpreter cannot."""

import sys
from types import SimpleNamespace

import pytest
import torch

from mmlt.core.errors import MmltError
from mmlt.ops import kernels

triton = pytest.importorskip('triton')

SHARED_MEMORY = 99 * 1024  # What a consumer card gives one block.


@pytest.fixture
def build(monkeypatch):
    """``build(architecture, operator, *tensors)`` compiles the kernel that the call would launch."""
    from triton.backends.compiler import GPUTarget

    if triton.knobs.runtime.interpret or torch.cuda.is_available():
        pytest.skip('the kernels are run instead')
    run, built = triton.JITFunction.run, []

    def compile_only(kernel, *args, **options):
        kernel.device_caches.clear()
        built.append(run(kernel, *args, **options | {'warmup': True}))

    def build(architecture, operator, *tensors):
        driver = SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget('cuda', architecture, 32),
        )
        monkeypatch.setattr(triton.runtime.driver, '_active', driver)
        operator._init_fn(*tensors)  # The operator's own body, which meta tensors would skip.
        return built.pop()

    monkeypatch.setattr(triton.JITFunction, 'run', compile_only)
    return build


def meta(dtype, *shapes):
    return [torch.empty(shape, dtype=dtype, device='meta') for shape in shapes]


@pytest.mark.parametrize(
    ('architecture', 'dtype', 'channels', 'outputs'),
    [(90, torch.bfloat16, 64, 64), (80, torch.float16, 512, 256), (80, torch.float32, 70, 130)],
)
def test_kernels_compile_and_fit(build, architecture, dtype, channels, outputs):
    from mmlt.ops.kernels import deform_conv, upsample

    size = 12, 38, 68
    image, field, d_columns = meta(dtype, (*size, channels), (*size, 27), (12 * 38 * 68, 9 * channels))
    weight, bias, taps, large = meta(
        dtype, (outputs, 3, 3, channels), (outputs,), (4, 4, channels), (12, 76, 136, channels)
    )
    for call in [
        (deform_conv.deform_conv, image, field, weight, bias),
        (deform_conv._sample_backward, image, field, d_columns),
        (upsample.upsample, image, taps, large),
        (upsample._upsample_backward, image, taps, large),
    ]:
        kernel = build(architecture, *call)
        assert kernel.asm['cubin']
        assert kernel.metadata.shared <= SHARED_MEMORY


def test_too_many_pixels_are_refused():
    with pytest.raises(MmltError, match='Lower the batch size'):
        kernels.count_pixels(*meta(torch.float16, (2**11, 2**10, 2**10, 1)))


def test_a_missing_triton_is_reported_and_not_used(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, 'triton.runtime', None)
    assert not kernels._triton_works.__wrapped__()
    assert 'slower operators' in caplog.text
