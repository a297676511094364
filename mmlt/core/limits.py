"""The largest inputs that mmlt takes. Each is well above real use, and is checked before the work starts."""

from mmlt.core.errors import MmltError

MAX_FILE_BYTES = 512 * 2**20
MAX_FRAMES = 10_000_000
MAX_FPS = 1_000_000
MAX_CLASSES = 10_000
MAX_ID = 2**53 - 1  # Text is parsed as float64, which counts exactly up to here.
MAX_COORDINATE = 10**9
MAX_BOXES_PER_FRAME = 10_000
MAX_REGIONS_PER_FRAME = 500
MAX_OVERLAPS = 100_000_000  # Pairs of an annotation and a prediction in one sequence.
MAX_FRAME_OVERLAPS = 2_000_000  # Pairs of a track and a detection in one frame.
MAX_NPZ_BYTES = 8 * 2**30  # One sequence's detections and embeddings, unpacked.
MAX_IMAGE_SIDE = 16_384
MAX_UNPACKED_BYTES = 64 * 2**30
MAX_ZIP_EXPANSION = 20  # Applies to zips that unpack to more than MAX_FILE_BYTES.
MAX_ZIP_MEMBERS = 1_000_000


def check_limit(value: float, limit: float, what: str, remedy: str) -> None:
    """Refuse a ``value`` above its ``limit``. ``what`` names the file and the quantity."""
    if value > limit:
        raise MmltError(f'{what} is {value:,.0f}, above the limit of {limit:,.0f}. {remedy}')


def check_image_size(size: tuple[int, int], source: object) -> None:
    """Refuse frames of ``size`` (width, height) if a side is too long."""
    check_limit(max(size), MAX_IMAGE_SIDE, f'{source}: the longer side in pixels', 'Scale the frames down.')
