"""Transforms of a sample: a frame, or a pair of frames."""

from mmlt.datasets.transforms.color import ColorGain as ColorGain
from mmlt.datasets.transforms.dva import DiffusionBackgroundStyle as DiffusionBackgroundStyle
from mmlt.datasets.transforms.geometry import LetterboxFrames as LetterboxFrames
from mmlt.datasets.transforms.geometry import RandomWarp as RandomWarp
from mmlt.datasets.transforms.io import LoadFrames as LoadFrames
from mmlt.datasets.transforms.io import PackFrames as PackFrames
from mmlt.datasets.transforms.io import ToDetectionSample as ToDetectionSample
from mmlt.datasets.transforms.mosaic import SplitMosaic as SplitMosaic
from mmlt.datasets.transforms.photometric import PhotometricJitter as PhotometricJitter
from mmlt.datasets.transforms.square_crop import RandomSquareCrop as RandomSquareCrop
from mmlt.datasets.transforms.sva import TailTrajectoryContinuation as TailTrajectoryContinuation
