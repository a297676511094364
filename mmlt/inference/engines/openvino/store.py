"""Checkpoints' graphs in the cache, with which tracking starts without importing torch."""

import logging
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from mmlt.core import cache
from mmlt.inference.engines.openvino import ov
from mmlt.inference.engines.openvino.network import read_graph

logger = logging.getLogger(__name__)

#: The libraries, and mmlt's own folders, whose code decides what graph a checkpoint has.
LIBRARIES = 'torch', 'torchvision', 'timm', 'transformers', 'mmcv', 'mmdet', 'mmengine'
_FOLDERS = 'models', 'ops', 'engine', 'inference/engines'

_KEPT_GRAPHS = 8  # Each is as large as its model's weights.
_GRAPH = 'graph.xml'  # OpenVINO keeps the weights beside it.
_FAILURE = 'failure.txt'


class StoredGraph:
    """The cache's place for the graph that today's code makes from ``ingredients``, or for why it cannot."""

    def __init__(self, *ingredients: Any) -> None:
        self._folder = cache.asset_path('graphs', '', *ingredients, *_code_versions())

    def read(self) -> ov.Model | None:
        """The graph, unless it is missing or damaged."""
        try:
            graph = read_graph(self._folder / _GRAPH)
        except RuntimeError:
            return None
        with suppress(OSError):
            os.utime(self._folder)
        return graph

    def read_failure(self) -> str | None:
        """What `write_failure` kept, if anything."""
        with suppress(OSError):
            return (self._folder / _FAILURE).read_text('utf-8')
        return None

    def write(self, graph: ov.Model) -> None:
        """Keep ``graph`` if there is room, in place of the one that has gone unused for longest."""
        self._fill(lambda folder: ov.save_model(graph, folder / _GRAPH, compress_to_fp16=False))

    def write_failure(self, reason: str) -> None:
        """Keep why there is no graph, so that later starts do not try again."""
        self._fill(lambda folder: (folder / _FAILURE).write_text(reason, 'utf-8'))

    def _fill(self, write: Callable[[Path], object]) -> None:
        """Have ``write`` fill the folder, which other processes see whole or not at all."""
        graphs = self._folder.parents[1]
        scratch = self._folder.with_name(f'.partial-{os.urandom(16).hex()}')
        try:
            scratch.mkdir(parents=True)
            write(scratch)
            shutil.rmtree(self._folder, ignore_errors=True)
            scratch.rename(self._folder)
        except (OSError, RuntimeError):
            if not self._folder.is_dir():  # Otherwise another process was first.
                logger.info(f'{graphs} cannot be written to, so the next start is as slow. Set MMLT_CACHE.')
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):  # Another process may be deleting some too.
            for folder in sorted(graphs.glob('*/*'), key=os.path.getmtime)[:-_KEPT_GRAPHS]:
                shutil.rmtree(folder)


def _code_versions() -> list[str]:
    package = Path(__file__).parents[3]
    files = sorted(path for folder in _FOLDERS for path in (package / folder).rglob('*.py'))
    versions = [found.version for name in LIBRARIES for found in metadata.distributions(name=name)]
    return [ov.__version__, *versions, *(path.read_text('utf-8') for path in files)]
