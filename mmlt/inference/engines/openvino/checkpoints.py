"""Running a checkpoint on OpenVINO: from its graph in the cache, or by converting it."""

import logging
import os
from pathlib import Path
from typing import Any

from mmlt.core import cache
from mmlt.core.errors import MmltError, first_line
from mmlt.core.limits import check_image_size
from mmlt.inference.engines.openvino.network import OpenVinoNetwork
from mmlt.inference.engines.openvino.store import LIBRARIES, StoredGraph

logger = logging.getLogger(__name__)


def stored_network(
    path: Path, input_size: tuple[int, int] | None, device: str | None
) -> OpenVinoNetwork | None:
    """The checkpoint's network, if the cache has its graph for the size and device that were asked for."""
    graph = _stored_graph(path, input_size, device).read()
    return None if graph is None else OpenVinoNetwork(graph, path)


def converted_network(
    model: Any, path: Path, stamp: str, input_size: tuple[int, int] | None, device: str | None
) -> OpenVinoNetwork | None:
    """`stored_network`, which converts ``model`` if need be. None if that has to run on PyTorch.

    Args:
        model: The tracker in ``path``, on the CPU.
        path: The checkpoint.
        stamp: The file's `cache.stamp_of` before ``model`` was read from it.
        input_size: The (width, height) that the user asked for, if any.
        device: The device that they asked for, if any.
    """
    from mmlt.inference.engines.openvino.convert import convert

    packages = {type(part).__module__.partition('.')[0] for part in model.modules()}
    if not packages <= {'mmlt', *LIBRARIES}:
        return None
    stored = _stored_graph(path, input_size, device)
    if cache.stamp_of(path) != stamp:  # Training may do this. The graph would be filed under other weights.
        raise MmltError(f'{path} was replaced while it was being read. Run the command again.')
    graph, failure = stored.read(), stored.read_failure()
    if graph is None and failure is None:
        input_size = input_size or model.input_size
        check_image_size(input_size or (0, 0), str(path))
        logger.info(f'Converting {path} for this CPU, which can take a minute the first time.')
        try:
            graph = convert(model, input_size, path)
        except Exception as error:  # torch's and OpenVINO's errors have no common base
            logger.debug(error, exc_info=True)
            failure = first_line(error) or type(error).__name__
            stored.write_failure(failure)
        else:
            stored.write(graph)
    if graph is None:
        logger.warning(
            f'{path} does not convert to OpenVINO ({failure}), so it runs more slowly, on PyTorch. To try '
            'again, run `mmlt cache --clear graphs`.'
        )
        return None
    return OpenVinoNetwork(graph, path)


def _stored_graph(path: Path, input_size: tuple[int, int] | None, device: str | None) -> StoredGraph:
    # Torch may see a GPU that nvidia-smi does not list. So a graph stands in for torch's choice of device
    # only if that choice was made under the same conditions.
    choice = device or [os.environ.get('CUDA_VISIBLE_DEVICES')]
    return StoredGraph(cache.file_digests(path.parent, [path]), input_size, choice)
