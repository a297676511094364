"""What only a real GPU runs, each beside its reference on the CPU or in eager mode."""

import copy

import numpy as np
import onnxruntime
import pytest
import torch

from mmlt import Tracker
from mmlt.apis.evaluate import evaluate
from mmlt.core.video import read_image
from mmlt.models.necks import DLAUp
from tests.inference.test_hub import detect, folder_of  # noqa: F401
from tests.ops.oracles import assert_near
from tests.runs import TINY, run, train

pytestmark = pytest.mark.gpu


def test_a_run_resumes_and_its_model_tracks_as_on_the_cpu(scene, tmp_path, capsys):
    work, checkpoint = tmp_path / 'run', tmp_path / 'run' / 'epoch_15.pth'
    assert train(scene, work, 'train_cfg.max_epochs=5') == 0
    assert train(scene, work, 'train_cfg.max_epochs=15', flags=['--resume']) == 0
    assert 'cuda:0' in capsys.readouterr().err
    assert run('test', TINY, checkpoint, '--data-root', scene, '--work-dir', work, '--include-seen') == 0
    for device in 'cpu', 'cuda':
        assert run('track', checkpoint, scene, '--out', tmp_path / device, '--device', device) == 0
    on_cpu, *on_gpu = (
        evaluate(scene, results)['combined']['HOTA']
        for results in (tmp_path / 'cpu', tmp_path / 'cuda', work / 'results')
    )
    assert on_cpu > 25
    assert on_gpu == pytest.approx([on_cpu] * 2, abs=4)


def test_inductor_gives_the_necks_eager_gradients(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, 'allow_tf32', False)
    torch.manual_seed(0)
    eager = DLAUp((16, 32)).cuda().to(memory_format=torch.channels_last)
    for name, parameter in eager.named_parameters():
        if 'conv_offset_mask' in name:
            torch.nn.init.normal_(parameter, std=0.05)
    compiled = copy.deepcopy(eager)
    compiled.compile(dynamic=False, fullgraph=True)
    stages = [torch.randn(2, 16 << level, 16 >> level, 24 >> level, device='cuda') for level in range(2)]
    results = []
    for neck in compiled, eager:
        (features,) = neck(stages)
        (features * stages[0]).sum().backward()
        results.append(
            [features, *(p.grad for p in neck.parameters() if p.grad is not None and p.dim() == 4)]
        )
    assert_near(*results, 1e-2)


@pytest.mark.parametrize('family', ['detr', 'd_fine', 'rt_detr_v2', 'rf_detr'])
def test_a_hub_detectors_batch_is_the_cpus_frames(folder_of, scene, family, monkeypatch):  # noqa: F811
    monkeypatch.setattr(torch.backends.cudnn, 'allow_tf32', False)
    images = [read_image(path) for path in sorted(scene.glob('plaza/img1/*'))[::16]]
    detector, batch = detect(folder_of(family), images, 0, device='cuda')
    assert detector.batch_size > 1
    for image, found in zip(images, batch, strict=True):
        _, (expected,) = detect(folder_of(family), [image], 0, device='cpu')
        np.testing.assert_allclose(found.scores[:3], expected.scores[:3], atol=0.02)


@pytest.mark.skipif(
    'CUDAExecutionProvider' not in onnxruntime.get_available_providers(), reason='needs onnxruntime-gpu'
)
def test_an_export_runs_on_the_gpu(trained, scene, tmp_path):
    assert run('export', trained, tmp_path / 'model.onnx') == 0
    image = read_image(scene / 'plaza' / 'img1' / '000001.jpg')
    on_cpu, on_gpu = (Tracker(tmp_path / 'model.onnx', device=device) for device in ('cpu', 'cuda'))
    assert 'cuda' in on_gpu.detector.hardware
    np.testing.assert_allclose(on_gpu.update(image).boxes, on_cpu.update(image).boxes, atol=0.5)
