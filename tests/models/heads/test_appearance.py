import pytest
import torch
import torch.nn.functional as F
from mmengine.dataset import pseudo_collate

from mmlt.apis.ablate.paired import paired_config
from mmlt.apis.config import load_config
from mmlt.engine.checkpoint import build_model
from mmlt.models.heads.appearance import AppearanceHead, Views, read_grids
from mmlt.models.heads.reid import ReIDHead
from mmlt.registry import DATASETS
from tests.runs import TINY

APPEARANCE = 'model.appearance_head.type=AppearanceHead'
BOXES = torch.tensor([[0.0, 0, 16, 48], [16, 0, 32, 48], [32, 0, 48, 48]])


def cosines(pixels, shallow):
    """Of the first box with the other two, from a head that has only seen these three."""
    torch.manual_seed(0)
    views, images = Views(pixels, shallow, shallow), torch.zeros(3, dtype=int)
    embeddings = AppearanceHead(shallow.shape[1])(views, images, BOXES, own=torch.ones(3, 4))
    return (embeddings[1:] @ embeddings[0]).tolist()


def test_grids_read_what_nearest_grid_sample_does():
    maps, corners = torch.randn(2, 5, 9, 13), torch.rand(6, 2) * 1.2 - 0.3
    boxes, images = torch.cat([corners, corners + torch.rand(6, 2)], 1), torch.tensor([0, 1, 1, 0, 1, 0])
    theta = torch.cat([torch.diag_embed(boxes[:, 2:] - corners), (corners + boxes[:, 2:] - 1)[..., None]], 2)
    grid = F.affine_grid(theta, (6, 5, 8, 4), align_corners=False)
    expected = F.grid_sample(maps[images], grid, 'nearest', 'border', align_corners=False)
    torch.testing.assert_close(read_grids(maps, images, boxes, (8, 4)), expected.flatten(2).mT)


def test_it_tells_a_red_top_from_red_trousers():
    pixels = torch.full((1, 3, 48, 48), 60.0)
    pixels[0, 0, :24, :32] = pixels[0, 0, 24:, 32:] = 200
    twin, swapped = cosines(pixels, torch.zeros(1, 8, 12, 12))
    assert twin > 0.99 and swapped < 0


def test_without_colours_it_goes_by_texture():
    shallow = torch.randn(1, 8, 12, 1).repeat(1, 1, 1, 12)
    shallow[..., 8:] *= -1
    twin, other = cosines(torch.full((1, 3, 48, 48), 60.0), shallow)
    assert twin > 0.99 and other < 0.7


@pytest.mark.parametrize('count', [0, 1, 3])
def test_any_number_of_boxes_trains_the_head_and_not_the_backbone(count):
    shallow, head = torch.randn(1, 8, 12, 12, requires_grad=True), AppearanceHead(8)
    boxes = torch.tensor([[-9, -9, 99, 99], [5, 5, 5, 5], [0, 0, torch.inf, torch.nan]])[:count]
    views = Views(255 * torch.rand(1, 3, 48, 48), shallow, shallow)
    embeddings = head(views, torch.zeros(count, dtype=int), boxes, torch.randn(count, 4))
    embeddings.sum().backward()
    assert embeddings.shape == (count, 4 + head.added_dim) and shallow.grad is None
    assert all(parameter.grad.isfinite().all() for parameter in head.parameters())


def test_cstrack_takes_it_and_each_frame_of_a_batch_reads_its_own_pixels():
    options = APPEARANCE, 'model.backbone.pretrained=None', 'model.head.max_detections=9'
    model = build_model(load_config('cstrack_light', options=options).model).eval()
    images = torch.randn(2, 3, 64, 96)
    with torch.no_grad():
        together, alone = (model.decode(model.encode(x))['embeddings'] for x in (images, images[1:]))
    assert together.shape == (2, 9, model.reid_head.classifier.in_features)
    torch.testing.assert_close(together[1:], alone, atol=1e-4, rtol=0)


def test_paired_variants_leave_the_detector_alone(scene):
    cfg = load_config(TINY, scene)
    model = build_model(paired_config({'one': cfg, 'other': cfg}).model)
    dataset = DATASETS.build(dict(cfg.train_dataloader.dataset, input_size=(96, 64)))
    for head in (module for module in model.modules() if isinstance(module, ReIDHead)):
        head.fill(dataset.identity_counts(), dataset.identity_fingerprint())
    batch = model.data_preprocessor(pseudo_collate([dataset[0, 0], dataset[20, 0]]), True)
    model(**batch, mode='loss')['loss_variants'].backward()
    assert all((p.grad is not None) == name.startswith('variants.') for name, p in model.named_parameters())
