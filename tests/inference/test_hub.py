"""transformers' detectors: DETR with its real weights, and the others with tiny random ones."""

import inspect
import json
import os
import shutil
from functools import partial

import numpy as np
import pytest
import torch
import transformers

from mmlt import MmltError, Tracker
from mmlt.apis.tune import tune
from mmlt.cli import main
from mmlt.core.boxes import iou
from mmlt.core.formats import find_sequences
from mmlt.core.outputs import record_of
from mmlt.core.video import read_image
from mmlt.inference.detectors import DetectorOptions, load_detector
from mmlt.inference.detectors.hub import HubDetector
from tests.tiny_detectors import LABELS, saved_detector


@pytest.fixture
def folder_of(run_dir):
    return partial(saved_detector, run_dir)


@torch.no_grad()
def their_own(name, image, threshold, **options):
    """The detections of a BGR image, as transformers' documentation gets them."""
    processor = transformers.AutoImageProcessor.from_pretrained(name, **options)
    model = transformers.AutoModelForObjectDetection.from_pretrained(name).eval()
    outputs = model(**processor(images=image[..., ::-1].copy(), return_tensors='pt'))
    (found,) = processor.post_process_object_detection(outputs, threshold, [image.shape[:2]])
    names = [model.config.id2label[label] for label in found['labels'].tolist()]
    return found['boxes'].numpy(), found['scores'].numpy(), np.array(names)


def detect(name, images, min_score, **options):
    detector = load_detector(str(name), DetectorOptions(**options))
    return detector, detector.detect([detector.prepare(image) for image in images], min_score)


@pytest.mark.parametrize('family', ['d_fine', 'rt_detr_v2', 'rf_detr'])
def test_each_box_of_their_own_post_processing_comes_once_with_its_best_class(folder_of, scene, family):
    images = [read_image(scene / 'plaza' / 'img1' / f'{frame:06}.jpg') for frame in (1, 30)]
    references = [their_own(folder_of(family), image, 0) for image in images]
    seen_in_both = max(set.intersection(*(set(names.tolist()) for _, _, names in references)))
    for classes in None, [seen_in_both]:
        detector, batch = detect(folder_of(family), images, 0, device='cpu', classes=classes)
        for reference, found in zip(references, batch, strict=True):
            expected = {}
            for box, score, name in zip(*reference, strict=True):
                if classes is None or name in classes:
                    expected.setdefault(tuple(box), (score, name))  # They come by falling score.
            scores, names = zip(*expected.values(), strict=True)
            np.testing.assert_allclose(found.boxes, list(expected), rtol=1e-3, atol=0.05)
            np.testing.assert_allclose(found.scores, scores, atol=1e-3)
            assert tuple(detector.classes[label] for label in found.labels) == names


def test_detr_finds_what_its_own_code_finds_and_tracks_with_no_settings(
    hub_model, real_data, tmp_path, capsys
):
    name = hub_model('facebook/detr-resnet-50')
    (sequence,) = find_sequences(real_data / 'mini' / 'MOT15' / 'train' / 'TUD-Stadtmitte')
    image = read_image(sequence.image_path(0))
    boxes, _, names = their_own(name, image, 0.95, size={'max_width': 480, 'max_height': 360})
    detector, (found,) = detect(name, [image], 0.5, classes=['person'], input_size=(480, 360))
    assert (names == 'person').sum() >= 5
    assert iou(boxes[names == 'person'], found.boxes).max(axis=1).min() > 0.9
    assert (len(detector.classes), 'N/A' in detector.classes) == (len(set(detector.classes)), False)

    frames = ['--frames', '1:2']
    assert (
        main(['track', name, str(sequence.path), '--classes', 'person', '--out', str(tmp_path), *frames]) == 0
    )
    assert f'{name} runs on ' in capsys.readouterr().err
    assert record_of(tmp_path / 'TUD-Stadtmitte.txt').details['model'] == name
    rows = np.loadtxt(tmp_path / 'TUD-Stadtmitte.txt', delimiter=',')
    last, truth = rows[rows[:, 0] == 2, 2:6], sequence.annotations.at(1).boxes
    last[:, 2:] += last[:, :2]
    assert (iou(truth, last).max(axis=1) > 0.5).sum() >= len(truth) - 2
    assert len(last) <= len(truth) + 2


def test_tuned_settings_and_the_input_size_are_saved_into_a_copy(folder_of, scene, tmp_path):
    options = dict(association={'min_area': 7}, input_size=(96, 64), stride=8, trials=2)
    tuned = tune(scene, folder_of('d_fine'), save=tmp_path / 'tuned', **options)
    detector = Tracker(tmp_path / 'tuned').detector
    assert detector.association == tuned.settings
    assert detector._model.prepare(np.zeros((50, 50, 3), np.uint8)).inputs['pixel_values'].shape == (
        1,
        3,
        64,
        96,
    )
    assert detector.seen.uses(find_sequences(scene)[0]) == ['tuned']


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        ({'model_type': 'mine', 'auto_map': {'AutoConfig': 'mine.Config'}}, 'own code'),
        ({'attn_implementation': 'someone/kernel'}, 'can fetch and run code'),
        ({'_attn_implementation_internal': 'someone/kernel'}, 'can fetch and run code'),
        ({'decoder_layers': 3}, 'would stay random'),
        ({'model_type': 'bert'}, 'as a transformers object detector'),
    ],
)
def test_a_folder_never_runs_code_or_random_weights(folder_of, tmp_path, changes, message):
    folder = shutil.copytree(folder_of('rt_detr_v2'), tmp_path / 'model')
    (folder / 'mine.py').write_text(f'open({str(tmp_path / "ran")!r}, "w")')
    config = json.loads((folder / 'config.json').read_text())
    (folder / 'config.json').write_text(json.dumps(config | changes))
    with pytest.raises(MmltError, match=message):
        Tracker(folder)
    assert not (tmp_path / 'ran').exists()


def test_a_mistyped_path_is_not_taken_for_a_hub_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'runs').mkdir()
    names = 'facebook/detr-resnet-50', 'runs/mien', 'rnus/best.pth', 'best', '../x', 'a/b/c'
    assert [name for name in names if HubDetector.matches(name)] == [names[0]]


def test_a_folder_of_the_trainers_loads_without_a_progress_bar(folder_of, tmp_path, capsys):
    folder = shutil.copytree(folder_of('d_fine'), tmp_path / 'checkpoint-500')
    (folder / 'rng_state.pth').touch()
    capsys.readouterr()
    assert Tracker(folder).classes == tuple(LABELS['id2label'].values())
    assert 'Loading weights' not in capsys.readouterr().err


@pytest.mark.parametrize('input_size', [None, (100, 100)])
def test_a_model_that_was_taught_on_padded_pictures_has_its_boxes_in_the_frame(
    folder_of, tmp_path, monkeypatch, input_size
):
    """The model stands in as a perfect pupil, which answers with the targets that its processor makes."""
    folder = shutil.copytree(folder_of('rt_detr_v2'), tmp_path / 'model')
    side = 128 if input_size is None else input_size[0]
    padding = dict(do_pad=True, pad_size={'height': 128, 'width': 128})
    transformers.RTDetrImageProcessor(size={'max_height': 128, 'max_width': 128}, **padding).save_pretrained(
        folder
    )
    teacher = transformers.RTDetrImageProcessor(size={'max_height': side, 'max_width': side}, **padding)
    image = np.zeros((200, 400, 3), np.uint8)
    truth = {'image_id': 0, 'annotations': [{'bbox': [40, 100, 60, 80], 'category_id': 0, 'area': 4800}]}
    (targets,) = teacher(images=image, annotations=truth, return_tensors='pt')['labels']
    forward = transformers.RTDetrV2ForObjectDetection.forward

    def answer(model, **inputs):
        outputs = forward(model, **inputs)
        outputs.pred_boxes[:] = targets['boxes']
        return outputs

    monkeypatch.setattr(transformers.RTDetrV2ForObjectDetection, 'forward', answer)
    _, (found,) = detect(folder, [image], 0, input_size=input_size)
    np.testing.assert_allclose(found.boxes, [[40, 100, 100, 180]], atol=0.1)


def test_a_folder_from_an_old_transformers_gives_the_same_scores(folder_of, scene, tmp_path):
    folder = shutil.copytree(folder_of('detr'), tmp_path / 'model')
    old = {'feature_extractor_type': 'DetrFeatureExtractor', 'size': 96, 'max_size': 160}
    (folder / 'preprocessor_config.json').write_text(json.dumps(old))
    image = read_image(scene / 'plaza' / 'img1' / '000001.jpg')
    _, (found,) = detect(folder, [image], 0, device='cpu')
    assert found.scores.max() == pytest.approx(their_own(folder_of('detr'), image, 0)[1].max(), abs=0.01)


def test_no_model_is_reported_to_the_hubs_converter(folder_of, monkeypatch):
    switch = 'DISABLE_SAFETENSORS_CONVERSION'
    assert switch in inspect.getsource(transformers.modeling_utils)
    monkeypatch.delenv(switch)
    Tracker(folder_of('d_fine'))
    assert os.environ[switch] == '1'
