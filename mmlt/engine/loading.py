"""How a runner gets its weights: as data only, and with no URL's secret left in its config or logs."""

import base64
import os
import shutil
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

from filelock import FileLock
from mmengine.runner import CheckpointLoader, Runner, load_state_dict
from tqdm import tqdm

from mmlt.core.cache import asset_path
from mmlt.core.errors import MmltError
from mmlt.core.files import atomic_path
from mmlt.core.urls import is_url, public_url, redact
from mmlt.engine.checkpoint import read_checkpoint
from mmlt.engine.distributed import model_of

_HTTP = ('http://', 'https://')
_TIMEOUT = 60  # seconds of silence


def load_only_data(runner: Runner) -> None:
    """Make one runner read checkpoints as data. MMEngine's own loaders would unpickle anything."""
    runner.load_checkpoint = partial(_load_checkpoint, runner)
    # Pretrained parts of mmdet's go straight to those loaders, and the runner has no public step around it.
    runner._init_model_weights = _weights_only()(runner._init_model_weights)


def local_copy(location: str) -> str:
    """The cached file for a checkpoint at an HTTP address. Other locations come back as they are.

    Raises:
        MmltError: The download fails, or the location is another kind of URL with a secret in it.
    """
    if not location.startswith(_HTTP):
        if is_url(location) and (redact(location) != location or location.startswith('http')):
            raise MmltError(
                f'Cannot download from {public_url(location)}. Give an https:// address or a file.'
            )
        return location
    path = asset_path('checkpoints', '.pth', location)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix('.lock')):  # Every rank asks at once.
        if not path.exists():
            with atomic_path(path) as scratch:
                _download(location, scratch)
    return str(path)


def _load_checkpoint(runner: Runner, filename: str, map_location: Any = 'cpu') -> dict[str, Any]:
    """In place of `Runner.load_checkpoint`. It reads to the CPU, where an optimiser keeps its step counts."""
    location = local_copy(str(filename))
    if is_url(location):  # such as s3:// and open-mmlab://
        with _weights_only():
            checkpoint = CheckpointLoader.load_checkpoint(location, 'cpu')
    else:
        checkpoint = read_checkpoint(location)
    checkpoint.get('meta', {}).pop('config', None)  # Python text, which a resume would execute
    state = checkpoint.get('state_dict', checkpoint)
    checkpoint['state_dict'] = {str(key).removeprefix('module.'): value for key, value in state.items()}
    runner.message_hub.update_info('loaded_from', location, resumed=False)
    runner.call_hook('after_load_checkpoint', checkpoint=checkpoint)
    load_state_dict(model_of(runner), checkpoint['state_dict'], logger=runner.logger)
    runner._has_loaded = True  # or a later `runner.test()` would load the config's `load_from` over it
    runner.logger.info(f'Loaded {location}')
    return checkpoint


@contextmanager
def _weights_only() -> Iterator[None]:
    """Torch's own switch, which overrules what a caller of ``torch.load`` asks for."""
    with patch.dict(os.environ, TORCH_FORCE_WEIGHTS_ONLY_LOAD='1', TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD='0'):
        yield


def _download(url: str, path: Path) -> None:
    """Fetch a checkpoint. Errors name only the host, since a library's text may quote any part of the URL."""
    host = public_url(url)
    try:
        with urllib.request.urlopen(_request(url), timeout=_TIMEOUT) as response, path.open('wb') as file:
            bar = dict(total=response.length, desc=host, leave=False, disable=None)
            with tqdm.wrapattr(response, 'read', **bar) as counted:
                shutil.copyfileobj(counted, file)
        read_checkpoint(path)  # so that a login page or half a file is not cached
    except MmltError:
        raise MmltError(
            f'What {host} sent is not a whole checkpoint of plain data. Check the address.'
        ) from None
    except Exception as error:
        cause = error.reason if isinstance(error, URLError) else error
        reason = f'HTTP {error.code}' if isinstance(error, HTTPError) else type(cause).__name__
        raise MmltError(f'Could not download the checkpoint from {host} ({reason}).') from None


def _request(url: str) -> urllib.request.Request:
    """urllib does not read a user and a password from a URL."""
    parts = urlsplit(url)
    credentials, _, host = parts.netloc.rpartition('@')
    request = urllib.request.Request(parts._replace(netloc=host).geturl(), headers={'User-Agent': 'mmlt'})
    if credentials:
        encoded = base64.b64encode(unquote(credentials).encode()).decode()
        request.add_unredirected_header('Authorization', f'Basic {encoded}')
    return request
