"""Segment Anything, from the hub or from Meta's checkpoints."""

import logging
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from segment_anything import sam_model_registry
from segment_anything.modeling import Sam
from segment_anything.utils.transforms import ResizeLongestSide

from mmlt.longtail.compositing import Cutout, pixel_box
from mmlt.longtail.models import frames_at_once, loading, weights_version
from mmlt.ops.device import choose_device, describe_device, has_bfloat16

logger = logging.getLogger(__name__)

_REMEDY = (
    "Set the segmenter's `model` to a hub name that you can reach, to a folder with model.safetensors, or "
    "to one of Meta's .pth files. `segmenter=dict(type='grabcut')` needs no download."
)
_VARIANTS = {768: 'vit_b', 1024: 'vit_l', 1280: 'vit_h'}  # by the encoder's width
_PROMPTS_AT_ONCE = 32

# From the hub's parameter names to Meta's, applied in order.
_RENAMES = (
    (r'^vision_encoder\.layers', 'image_encoder.blocks'),
    (r'^vision_encoder', 'image_encoder'),
    (r'patch_embed\.projection', 'patch_embed.proj'),
    (r'^.*shared_\w*embedding\..*', 'prompt_encoder.pe_layer.positional_encoding_gaussian_matrix'),
    (r'\.point_embed\.', '.point_embeddings.'),
    *((rf'neck\.{n}', f'neck.{i}') for i, n in enumerate(['conv1', 'layer_norm1', 'conv2', 'layer_norm2'])),
    *(
        (rf'\.mask_embed\.{n}', f'.mask_downscaling.{i}')
        for n, i in dict(conv1=0, layer_norm1=1, conv2=3, layer_norm2=4, conv3=6).items()
    ),
    *((f'upscale_{n}', f'output_upscaling.{i}') for n, i in dict(conv1=0, layer_norm=1, conv2=3).items()),
    (r'layer_norm', 'norm'),
    (r'(mlps\.\d|iou_prediction_head)\.layers\.0', r'\1.layers.1'),
    (r'proj_in', 'layers.0'),
    (r'proj_out', 'layers.2'),
)


@dataclass(frozen=True)
class SamSegmenter:
    """SAM with each box as the sole prompt of one mask, and one encoder pass for all the boxes of a frame.

    Attributes:
        model: A hub name, a folder with ``model.safetensors``, or one of Meta's ``.pth`` files.
        revision: The hub branch, tag or commit.
    """

    model: str = 'facebook/sam-vit-base'
    revision: str | None = None

    @cached_property
    def fingerprint(self) -> list[str]:
        """The weights' identity."""
        with loading(self.model, _REMEDY):
            return ['sam', weights_version(self.model, self.revision, 'config.json')]

    @property
    def batch_size(self) -> int:
        """Frames in one encoder pass."""
        return frames_at_once()

    @torch.inference_mode()
    def __call__(self, images: list[np.ndarray], boxes: list[np.ndarray]) -> list[list[Cutout]]:
        """For each image, one cut-out for each of its (N, 4) boxes."""
        sam = self._network
        resize = ResizeLongestSide(sam.image_encoder.img_size)
        inputs = [torch.tensor(resize.apply_image(image[..., ::-1]), device=sam.device) for image in images]
        precision = _precision(sam.device)
        with torch.autocast(sam.device.type, precision, enabled=precision != torch.float32):
            features = sam.image_encoder(torch.stack([sam.preprocess(x.permute(2, 0, 1)) for x in inputs]))

        cutouts = []
        for image, rows, resized, feature in zip(images, boxes, inputs, features.float(), strict=True):
            prompts = torch.tensor(resize.apply_boxes(rows, image.shape[:2]), device=sam.device).float()
            chunks = [self._logits(feature, chunk) for chunk in prompts.split(_PROMPTS_AT_ONCE)]
            logits = np.concatenate(chunks)
            cell = (
                np.divide(image.shape[1::-1], resized.shape[1::-1]) * resize.target_length / logits.shape[-1]
            )
            cutouts.append([_cut(image, grid, cell) for grid in logits])
        return cutouts

    def _logits(self, feature: torch.Tensor, prompts: torch.Tensor) -> np.ndarray:
        encoder = self._network.prompt_encoder
        sparse, dense = encoder(points=None, boxes=prompts, masks=None)
        logits, _ = self._network.mask_decoder(feature[None], encoder.get_dense_pe(), sparse, dense, False)
        return logits[:, 0].cpu().numpy()

    @cached_property
    def _network(self) -> Sam:
        _, version = self.fingerprint
        device = choose_device()
        logger.info(f'Segmenting with {self.model} on {describe_device(device, _precision(device))}.')
        with loading(self.model, _REMEDY):
            path = Path(self.model).expanduser()
            if path.is_dir():
                path /= 'model.safetensors'
            elif not path.exists():
                path = Path(hf_hub_download(self.model, 'model.safetensors', revision=version))
            state = (
                load_file(path)
                if path.suffix == '.safetensors'
                else torch.load(path, 'cpu', weights_only=True)
            )
            if 'vision_encoder.pos_embed' in state:
                state = {_metas_name(name): tensor for name, tensor in state.items()}
            sam = sam_model_registry[_VARIANTS[state['image_encoder.pos_embed'].shape[-1]]]()
            sam.load_state_dict(state)
        return sam.to(device)


def _precision(device: torch.device) -> torch.dtype:
    """The encoder's. A CPU gains from half precision only if it has the instructions for it."""
    if device.type == 'cuda':
        return torch.float16
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


def _metas_name(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def _cut(image: np.ndarray, logits: np.ndarray, cell: np.ndarray) -> Cutout:
    """Enlarge a grid of logits, whose cells span ``cell`` pixels, only around its positive part."""
    x, y, columns, rows = cv2.boundingRect((logits > 0).view(np.uint8))
    around = np.array([x - 1, y - 1, x + columns + 1, y + rows + 1]) * np.tile(cell, 2)
    left, top, right, bottom = pixel_box(around, image.shape[1::-1])
    if right == left or bottom == top:
        return Cutout.take(image, left, top, np.zeros((0, 0), bool))
    to_grid = np.column_stack([np.diag(1 / cell), (np.array([left, top]) + 0.5) / cell - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = (right - left, bottom - top)
    enlarged = cv2.warpAffine(logits, to_grid, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return Cutout.take(image, left, top, enlarged > 0)
