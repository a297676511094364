"""Quantising an export to int8, with the ranges of its features measured on the user's own frames."""

import math
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx

from mmlt.apis.clips import Location, Selection, find_clips
from mmlt.core.errors import MmltError
from mmlt.core.formats.playback import open_sequence
from mmlt.core.formats.search import ReadOptions
from mmlt.core.letterbox import Letterbox
from mmlt.core.libraries import configure_libraries
from mmlt.core.media import ASSUMED_FPS
from mmlt.core.sequence import VideoSequence
from mmlt.inference.engines.onnx import OnnxNetwork

configure_libraries()
from onnxruntime import quantization  # noqa: E402  It reads its variables as it starts.

CALIBRATION_FRAMES = 32


def find_calibration_videos(sources: Sequence[Location]) -> list[VideoSequence]:
    """The stored videos at or under ``sources``. Of more than `CALIBRATION_FRAMES`, an even spread."""
    any_rate = ReadOptions(fps=ASSUMED_FPS)  # Calibration has no use for the true one, so it must not ask.
    clips = find_clips(sources, Selection(), **any_rate)
    if not clips or any(isinstance(clip.location, str | int) for clip in clips):
        raise MmltError('int8 is calibrated on stored frames. Give a video file or a folder of images.')
    return [clip.as_sequence(**any_rate) for clip in clips[:: math.ceil(len(clips) / CALIBRATION_FRAMES)]]


def quantize(path: Path, videos: list[VideoSequence]) -> None:
    """Have the convolutions of the export at ``path`` compute in int8.

    Their inputs and weights get ONNX's standard pairs of QuantizeLinear and DequantizeLinear. Scores, boxes
    and embeddings are still computed in float32.
    """
    network = OnnxNetwork(path, 'cpu')
    with tempfile.TemporaryDirectory() as scratch:  # The quantiser leaves files beside its input.
        source = Path(shutil.copy(path, scratch))
        quantization.quantize_static(
            source,
            path,
            _Frames(_inputs(network, videos)),
            op_types_to_quantize=['Conv', 'MaxPool'],
            nodes_to_quantize=_dense_layers(onnx.load(source).graph),
            per_channel=True,
            # Without VNNI, a CPU adds pairs of products in 16 bits. Weights of 7 bits cannot overflow that.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={
                'OpTypesToExcludeOutputQuantization': ['Conv'],  # or scores would have only 256 levels
                'ForceQuantizeNoInputCheck': True,  # which pooling then needs
                'CalibMovingAverage': True,  # One frame's outliers then do not stretch a range.
                'QuantizeBias': False,
            },
        )


def _dense_layers(graph: onnx.GraphProto) -> list[str]:
    """The names of the convolutions, and of the pooling before them. Pooling that finds peaks stays exact.

    Depthwise convolutions are left out. They are little work, and their inputs' channels differ too much in
    range to share one scale: in MobileNetV3 they would triple the error.
    """
    is_depthwise = {weights.name: weights.dims[1:2] == [1] for weights in graph.initializer}
    convolutions = [n for n in graph.node if n.op_type == 'Conv' and not is_depthwise.get(n.input[1])]
    convolved = {node.input[0] for node in convolutions}
    pools = [node for node in graph.node if node.op_type == 'MaxPool' and node.output[0] in convolved]
    return [node.name for node in convolutions + pools]


class _Frames(quantization.CalibrationDataReader):
    def __init__(self, inputs: Iterator[dict[str, np.ndarray]]) -> None:
        self._inputs = inputs

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


def _inputs(network: OnnxNetwork, videos: list[VideoSequence]) -> Iterator[dict[str, np.ndarray]]:
    """The graph's inputs for about `CALIBRATION_FRAMES` frames, spread evenly over the videos."""
    for video in videos:
        stride = math.ceil(len(video.pictured_frames) * len(videos) / CALIBRATION_FRAMES)
        with open_sequence(Selection(stride=stride).of_sequence(video)) as source:
            letterbox = Letterbox(source.size, network.settings.input_size)
            for frame in source.frames():
                image = network.loader.load([network.loader.read(frame.picture, letterbox)], letterbox)
                # A paired model sees the frame twice, which gives the ranges that a true pair would.
                memory = network.run(image, None, False)[1] if network.settings.paired else None
                yield network.inputs_for(image, memory, min_score=0)
