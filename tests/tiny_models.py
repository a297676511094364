"""Random models in the real file layouts, small enough to run the real loading and calling code."""

import string
from pathlib import Path

import torch


def write_tiny_diffusion(folder: Path) -> dict:
    """Save a Stable Diffusion pipeline of under 1 MB, and return stylizer settings that run it quickly."""
    from diffusers import AutoencoderKL, PNDMScheduler, StableDiffusionImg2ImgPipeline, UNet2DConditionModel
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    letters = [*string.ascii_lowercase, *(f'{letter}</w>' for letter in string.ascii_lowercase)]
    vocab = {token: index for index, token in enumerate(['<|startoftext|>', '<|endoftext|>', *letters])}
    text = CLIPTextConfig(
        vocab_size=len(vocab),
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        bos_token_id=0,
        eos_token_id=1,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        pipeline = StableDiffusionImg2ImgPipeline(
            vae=AutoencoderKL(
                down_block_types=['DownEncoderBlock2D'] * 4,
                up_block_types=['UpDecoderBlock2D'] * 4,
                block_out_channels=[4] * 4,
                norm_num_groups=2,
            ),
            unet=UNet2DConditionModel(
                sample_size=64,
                down_block_types=['CrossAttnDownBlock2D'],
                up_block_types=['CrossAttnUpBlock2D'],
                block_out_channels=[8],
                layers_per_block=1,
                norm_num_groups=2,
                cross_attention_dim=8,
                attention_head_dim=2,
            ),
            text_encoder=CLIPTextModel(text),
            tokenizer=CLIPTokenizer(vocab=vocab, merges=[], model_max_length=77),
            scheduler=PNDMScheduler(steps_offset=1, skip_prk_steps=True),
            safety_checker=None,
            feature_extractor=None,
            requires_safety_checker=False,
        )
    pipeline.save_pretrained(folder)
    return dict(type='diffusion', model=str(folder), steps=3, max_side=64)
