"""The tracker on a transformers detector, with tiny random ones of three families."""

import logging
import shutil

import numpy as np
import pytest
import torch
import transformers
from torchvision.ops import box_convert

from mmlt import MmltError, Tracker, export
from mmlt.apis.config import load_config
from mmlt.datasets.transforms import PackFrames
from mmlt.engine.checkpoint import build_model, load_model, read_checkpoint
from mmlt.inference.engines.torch.network import TorchNetwork
from tests.conftest import REPO, once
from tests.runs import GS, derived, run, train, weights
from tests.tiny_detectors import saved_detector
from tests.untrained import frames_of

BASE = REPO / 'configs' / '_base_' / 'detr.py'


def config_for(detector, folder, **backbone):
    loader = dict(num_workers=0, dataset=dict(roots=['.'], split=(0.9, 1)))
    sva = dict(type='TailTrajectoryContinuation', tail_threshold=1, segmenter=dict(type='grabcut'))
    return derived(
        folder,
        BASE,
        model=dict(
            input_size=(160, 96),
            backbone=dict(name=str(detector), **backbone),
            reid_head=dict(max_identities=64),
            association=dict(score_threshold=0.01),
        ),
        train_cfg=dict(max_epochs=1),
        train_dataloader=dict(num_workers=0, dataset=dict(roots=['.'], split=(0, 0.1), sva=sva)),
        test_dataloader=loader,
    )


def tracker_on(detector, folder, classes):
    settings = load_config(config_for(detector, folder)).model
    return build_model(settings | {'classes': classes}).eval()


@pytest.fixture
def fine_tuned(run_dir, scene):
    """The work folder of a short run, whose detector's own folder is gone."""

    def make(folder):
        detector = shutil.copytree(saved_detector(run_dir, 'detr'), folder / 'detector')
        assert train(scene, folder / 'run', GS, config=config_for(detector, folder)) == 0
        shutil.rmtree(detector)

    return once(run_dir, 'fine-tuned-detr', make) / 'run'


@pytest.mark.parametrize('family', ['detr', 'rt_detr_v2', 'd_fine'])
@torch.no_grad()
def test_before_training_it_finds_what_transformers_does(family, run_dir, tmp_path):
    detector = saved_detector(run_dir, family)
    model = tracker_on(detector, tmp_path, ['Car'])
    model.backbone.init_weights()
    images = torch.randn(2, 3, 96, 160, generator=torch.Generator().manual_seed(0))
    found = model.backbone(images)
    expected = transformers.AutoModelForObjectDetection.from_pretrained(detector).eval()(images)
    scores = expected.logits.softmax(-1) if family == 'detr' else expected.logits.sigmoid()
    torch.testing.assert_close(found.scores[..., 0], scores[..., 1], atol=1e-3, rtol=0)
    torch.testing.assert_close(
        found.boxes, box_convert(expected.pred_boxes, 'cxcywh', 'xyxy'), atol=1e-3, rtol=0
    )

    candidates = model.decode(model.encode(images))
    best = found.boxes[0, found.scores[0, :, 0].argmax()] * torch.tensor([160, 96, 160, 96])
    torch.testing.assert_close(candidates['boxes'][0, 0], best)
    assert candidates['embeddings'].shape == (2, 20, 384)


def test_classes_take_their_namesakes_and_then_unused_labels(run_dir, tmp_path):
    detector = saved_detector(run_dir, 'detr')
    assert tracker_on(detector, tmp_path, ['fish', 'traffic light', 'car']).backbone.rows.tolist() == [
        0,
        2,
        1,
    ]
    with pytest.raises(MmltError, match='tells 3 classes apart, and the data has 4'):
        tracker_on(detector, tmp_path, list('abcd'))
    with pytest.raises(MmltError, match='rf_detr, which mmlt can track with but cannot train'):
        tracker_on(saved_detector(run_dir, 'rf_detr'), tmp_path, ['car'])


def changed_parts(detector, folder, checkpoint):
    start = tracker_on(detector, folder, ['pedestrian'])
    start.backbone.init_weights()
    after = weights(checkpoint)
    changed = [name for name, value in start.state_dict().items() if not value.equal(after[name])]
    return {
        part for part in ('convolutions', 'model.encoder', 'model.decoder') if any(part in n for n in changed)
    }


def test_a_cpu_trains_only_the_decoder(fine_tuned, run_dir, tmp_path):
    assert changed_parts(saved_detector(run_dir, 'detr'), tmp_path, fine_tuned) == {'model.decoder'}


def test_the_whole_of_another_family_trains_resumes_and_tests(run_dir, scene, tmp_path):
    detector, work = saved_detector(run_dir, 'd_fine'), tmp_path / 'run'
    config = config_for(detector, tmp_path, frozen=False)
    assert train(scene, work, config=config) == 0
    assert train(scene, work, 'train_cfg.max_epochs=2', flags=['--resume'], config=config) == 0
    assert changed_parts(detector, tmp_path, work) == {'convolutions', 'model.encoder', 'model.decoder'}
    assert run('test', config, work, '--data-root', scene, '--work-dir', work) == 0
    assert (work / 'results' / 'plaza.txt').read_text()


@pytest.mark.parametrize('family', ['detr', 'd_fine'])
def test_it_tracks_in_the_half_precision_of_a_gpu(family, run_dir, tmp_path):
    model = tracker_on(saved_detector(run_dir, family), tmp_path, ['car'])
    images = np.zeros((1, 3, 96, 160), np.uint8)
    half, full = (TorchNetwork(model, half).run(images, None, False)[0]() for half in (True, False))
    np.testing.assert_allclose(half['scores'], full['scores'], atol=0.05)


@pytest.mark.parametrize('family', ['detr', 'rt_detr_v2', 'd_fine'])
@pytest.mark.parametrize('counts', [(0, 0), (0, 2)])
def test_it_learns_from_empty_frames_and_boxes_without_identities(family, counts, run_dir, tmp_path):
    model = tracker_on(saved_detector(run_dir, family), tmp_path, ['car', 'fish']).train()
    model.reid_head.fill(np.array([5]), bytes(range(32)))
    samples = []
    for count in counts:
        frame = dict(
            img=np.zeros((96, 160, 3), np.uint8),
            gt_bboxes=np.float32([[-9, 5, 30, 60], [70, 5, 90, 60]])[:count],
            gt_bboxes_labels=np.arange(count),
            gt_instances_ids=np.full(count, -1),
        )
        samples.append(PackFrames()(frame)['data_samples'])
    losses = model.loss(torch.randn(2, 1, 3, 96, 160), samples)
    assert losses['loss_detection'] > 0 and losses['loss_identity'] == 0
    sum(losses.values()).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.grad is not None)


def test_the_checkpoint_alone_tracks_and_exports(fine_tuned, quick_exports, scene, tmp_path):
    frame = frames_of(scene, 1)[0]
    from_checkpoint = Tracker(fine_tuned).update(frame)
    from_export = Tracker(export(fine_tuned, tmp_path / 'detr.onnx')).update(frame)
    assert len(from_checkpoint) == len(from_export) > 0
    np.testing.assert_allclose(from_export.boxes, from_checkpoint.boxes, atol=1)


def test_it_converts_to_openvino_and_leaves_logging_as_it_was(fine_tuned, openvino, monkeypatch):
    monkeypatch.setattr(logging.root, 'handlers', [])
    assert 'OpenVINO' in Tracker(fine_tuned).detector.hardware
    assert logging.root.handlers == []


@pytest.mark.parametrize(
    'change, message',
    [
        (dict(backbone_config=None, backbone='lab/net'), 'does not describe its backbone'),
        (dict(backbone_config=dict(model_type='timm_backbone', backbone='hf-hub:a/b')), 'does not describe'),
        (dict(_attn_implementation='lab/kernel'), 'can fetch and run code'),
    ],
)
def test_a_stored_architecture_cannot_send_for_anything(fine_tuned, tmp_path, change, message):
    checkpoint = read_checkpoint(fine_tuned)
    checkpoint['meta']['model']['backbone']['architecture'].update(change)
    torch.save(checkpoint, tmp_path / 'changed.pth')
    with pytest.raises(MmltError, match=message):
        load_model(tmp_path / 'changed.pth')


@torch.no_grad()
def test_a_letterboxed_frame_gives_what_transformers_does_with_its_own_padding(run_dir, tmp_path):
    detector = saved_detector(run_dir, 'detr')
    model = tracker_on(detector, tmp_path, ['car'])
    model.backbone.init_weights()
    picture = torch.randn(1, 3, 96, 96, generator=torch.Generator().manual_seed(0))
    found = model.backbone(torch.nn.functional.pad(picture, (32, 32), value=0.2))

    padded, mask = (torch.nn.functional.pad(x, (0, 64)) for x in (picture, torch.ones(1, 96, 96)))
    expected = transformers.AutoModelForObjectDetection.from_pretrained(detector).eval()(padded, mask)
    boxes = 96 * box_convert(expected.pred_boxes, 'cxcywh', 'xyxy') + torch.tensor([32, 0, 32, 0])
    torch.testing.assert_close(found.boxes * torch.tensor([160, 96, 160, 96]), boxes, atol=0.1, rtol=0)
