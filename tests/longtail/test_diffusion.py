import logging
import re

import numpy as np
import pytest
import torch

from mmlt.core.errors import MmltError
from mmlt.longtail.dva.diffusion import DiffusionStylizer
from mmlt.longtail.models import build_stylizer
from tests.tiny_models import write_tiny_diffusion

IMAGES = list(np.random.default_rng(0).integers(256, size=(2, 24, 40, 3), dtype=np.uint8))


@pytest.fixture(scope='module')
def settings(tmp_path_factory):
    return write_tiny_diffusion(tmp_path_factory.mktemp('diffusion')) | dict(steps=10)


@pytest.fixture
def stylizer(settings):
    return build_stylizer(settings)


def test_a_picture_depends_on_its_seed_and_prompt_but_not_on_its_batch(stylizer):
    steps = []
    stylizer._pipeline.unet.register_forward_hook(lambda *_: steps.append(1))
    batched = stylizer(IMAGES, 'a street', 0.4, [1, 2])[1].astype(int)
    assert batched.shape == IMAGES[1].shape and len(steps) == 4

    def difference(prompt, seed):
        return np.abs(stylizer(IMAGES[1:], prompt, 0.4, [seed])[0] - batched).mean()

    assert difference('a street', 2) < 0.5 < difference('a street', 3)
    assert difference('a mall', 2) > difference('a street', 2)


def test_colours_keep_their_order(stylizer, monkeypatch):
    vae, given = stylizer._pipeline.vae, []
    encode = vae.encode
    monkeypatch.setattr(vae, 'encode', lambda image: given.append(image) or encode(image))
    monkeypatch.setattr(vae, 'decode', lambda *_, **__: given)
    np.testing.assert_array_equal(stylizer(IMAGES[:1], 'a street', 0.4, [1])[0], IMAGES[0])
    np.testing.assert_allclose((given[0][0, 0].cpu().float() + 1) * 127.5, IMAGES[0][..., 2], atol=0.5)


def test_the_safety_checkers_black_picture_is_never_used(stylizer, monkeypatch, caplog):
    def blank_the_first(images, *_):
        return torch.stack([torch.zeros_like(images[0]), images[1]]), [True, False]

    monkeypatch.setattr(stylizer._pipeline, 'run_safety_checker', blank_the_first)
    first, second = stylizer(IMAGES, 'a street', 0.4, [1, 2])
    assert np.array_equal(first, IMAGES[0]) and not np.array_equal(second, IMAGES[1])
    assert 'safety checker' in caplog.text


def test_a_strength_that_runs_no_step_is_refused(stylizer):
    with pytest.raises(MmltError, match='none of the 10 steps'):
        stylizer(IMAGES, 'a street', 0.05, [1, 2])


def test_a_folder_without_a_model_is_an_error(tmp_path):
    with pytest.raises(MmltError, match=r'(?s)Cannot load the model.*diffusers layout'):
        DiffusionStylizer(str(tmp_path))(IMAGES, 'a street', 0.4, [1, 2])


def test_a_folder_under_home_with_only_half_precision_weights_loads(stylizer, tmp_path, monkeypatch, caplog):
    expected = stylizer(IMAGES[:1], 'a street', 0.4, [1])[0].astype(int)
    stylizer._pipeline.to(dtype=torch.float16).save_pretrained(tmp_path / 'half', variant='fp16')
    monkeypatch.setenv('HOME', str(tmp_path))
    with caplog.at_level(logging.INFO, 'mmlt'):
        (styled,) = DiffusionStylizer('~/half', steps=10)(IMAGES[:1], 'a street', 0.4, [1])
    assert np.abs(styled - expected).mean() < 1
    assert re.search(r'Restyling with ~/half on .*, float\d\d', caplog.text)
