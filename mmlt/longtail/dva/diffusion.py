"""Stable Diffusion's image-to-image pipeline as DVA's stylizer."""

import logging
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from mmlt.core.errors import MmltError
from mmlt.longtail.models import frames_at_once, loading, weights_version
from mmlt.longtail.settings import NO_PEOPLE
from mmlt.ops.device import choose_device, describe_device

logger = logging.getLogger(__name__)

_REMEDY = (
    "Set the stylizer's `model` to a hub name that you can reach or to a folder in the diffusers layout, "
    'or train without DVA.'
)


@dataclass(frozen=True)
class DiffusionStylizer:
    """Stable Diffusion 1 or 2, sampled with DDIM, in half precision on a GPU.

    Attributes:
        model: A hub name, or a folder in the diffusers layout. Its fp16 weights are read if it has any.
        revision: The hub branch, tag or commit.
        steps: Of the whole schedule; ``int(steps * strength)`` of them run.
        guidance: The classifier-free guidance scale.
        negative_prompt: Steers away from inventing objects that would have no label. DVA fills it in
            from the data's classes.
        max_side: Larger frames are shrunk to this many pixels on their longer side.
    """

    model: str = 'stable-diffusion-v1-5/stable-diffusion-v1-5'
    revision: str | None = None
    steps: int = 50
    guidance: float = 5.0
    negative_prompt: str = NO_PEOPLE
    max_side: int = 1024

    @cached_property
    def fingerprint(self) -> list[object]:
        """The weights' identity and the sampling settings."""
        return ['diffusion', self._version, self.steps, self.guidance, self.negative_prompt, self.max_side]

    @property
    def batch_size(self) -> int:
        """Frames in one call."""
        return frames_at_once()

    def __call__(
        self, images: list[np.ndarray], prompt: str, strength: float, seeds: list[int]
    ) -> list[np.ndarray]:
        """New versions of equally large images, whose sides are multiples of 8."""
        if int(self.steps * strength) < 1:
            raise MmltError(f'Strength {strength} runs none of the {self.steps} steps. Raise one of them.')
        output = self._pipeline(
            prompt=[prompt] * len(images),
            negative_prompt=[self.negative_prompt] * len(images),
            image=[Image.fromarray(image[..., ::-1]) for image in images],
            strength=strength,
            num_inference_steps=self.steps,
            guidance_scale=self.guidance,
            generator=[torch.Generator().manual_seed(seed) for seed in seeds],
        )
        styled = [np.asarray(picture)[..., ::-1] for picture in output.images]
        for index in np.flatnonzero(output.nsfw_content_detected or []):
            logger.warning("The model's safety checker blanked a background. That one stays unstyled.")
            styled[index] = images[index]
        return styled

    @cached_property
    def _version(self) -> str:
        with loading(self.model, _REMEDY):
            return weights_version(self.model, self.revision, 'model_index.json')

    @cached_property
    def _pipeline(self) -> Any:
        from diffusers import DDIMScheduler, StableDiffusionImg2ImgPipeline

        revision, device = self._version, choose_device()
        dtype = torch.float32 if device.type == 'cpu' else torch.float16
        logger.info(f'Restyling with {self.model} on {describe_device(device, dtype)}.')
        folder = Path(self.model).expanduser()
        load = partial(
            StableDiffusionImg2ImgPipeline.from_pretrained,
            str(folder) if folder.exists() else self.model,
            revision=revision,
            dtype=dtype,
            low_cpu_mem_usage=False,
        )
        with loading(self.model, _REMEDY):
            try:
                pipeline = load(variant='fp16')  # half the download
            except (ValueError, OSError):  # how diffusers says that there is no such variant
                pipeline = load()
        pipeline.scheduler = DDIMScheduler.from_config(pipeline.scheduler.config, clip_sample=False)
        pipeline.set_progress_bar_config(disable=True)
        pipeline.vae.enable_slicing()
        return pipeline.to(device)
