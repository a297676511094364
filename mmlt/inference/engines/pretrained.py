"""Reading and building ``transformers`` detectors without running code from their repositories."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import nn

from mmlt.core.errors import MmltError, first_line


def load_pretrained(name: str) -> tuple[Any, Any]:
    """The detector at a hub name or in a folder, with its weights, and its image processor."""
    config, processor = read_description(name)
    with _reading(name):
        model, report = transformers.AutoModelForObjectDetection.from_pretrained(
            name,
            config=config,
            trust_remote_code=False,
            weights_only=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
    if missing := sorted(report['missing_keys']):
        raise MmltError(
            f'{name} has no weights for {missing[0]}, which would stay random. Use a model that was trained '
            'for object detection.'
        )
    return model, processor


def read_description(name: str) -> tuple[Any, Any]:
    """A detector's config and its image processor, which takes no weights."""
    with _reading(name):
        settings, _ = transformers.PreTrainedConfig.get_config_dict(name)
        _refuse_foreign_code(settings, name)
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        return config, transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)


def build_untrained(settings: Mapping[str, Any], name: str) -> Any:
    """The detector that the contents of a ``config.json`` describe, with random weights and no download."""
    _refuse_foreign_code(settings, name)
    backbone = settings.get('backbone_config')
    # Without the first, transformers asks the hub. With a colon in the second, timm does.
    if not isinstance(backbone, Mapping) or ':' in str(backbone.get('backbone')):
        raise MmltError(f'{name} does not describe its backbone itself. Use another model.')
    with _reading(name):
        config = transformers.CONFIG_MAPPING[settings['model_type']].from_dict(dict(settings))
        return transformers.AutoModelForObjectDetection.from_config(
            config, trust_remote_code=False, dtype=torch.float32
        )


def use_ordinary_batch_norm(backbone: nn.Module) -> None:
    """Replace transformers' frozen BatchNorm with torch's, which is faster and can be folded away."""
    for name, layer in list(backbone.named_modules()):
        if type(layer).__name__.endswith('FrozenBatchNorm2d'):
            ordinary = nn.BatchNorm2d(len(layer.get_buffer('weight'))).requires_grad_(False).eval()
            ordinary.load_state_dict(layer.state_dict())
            backbone.set_submodule(name, ordinary)


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the report on the weights, which is checked here, and show bars only on a terminal."""
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{'disable': None} | kwargs))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        with quiet():
            yield
    except MmltError:
        raise
    except Exception as error:  # transformers and the hub share no base class
        raise MmltError(
            f'Could not load {name} as a transformers object detector ({first_line(error)}). Check the name '
            'and the connection, or give a folder that save_pretrained wrote.'
        ) from error


def _refuse_foreign_code(settings: Mapping[str, Any], name: str) -> None:
    """Refuse a config that needs code from outside transformers.

    Besides a repository's own modules, a config can name kernels on the hub, as its attention or through its
    quantisation. transformers fetches and runs those whatever ``trust_remote_code`` says.
    """
    if 'auto_map' in settings and settings.get('model_type') not in transformers.CONFIG_MAPPING:
        raise MmltError(f"{name} needs its repository's own code, which mmlt never runs. Use another model.")
    for key, value in settings.items():
        if value and (key == 'quantization_config' or ('implementation' in key and '/' in str(value))):
            raise MmltError(f'{name} sets {key}, which can fetch and run code. Remove it from config.json.')
        if isinstance(value, Mapping):
            _refuse_foreign_code(value, name)
