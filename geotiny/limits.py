"""Size limits. Input beyond them is refused."""

from geotiny.errors import GeotinyError

MAX_ROW_COUNT = 20_000_000
MAX_FEATURE_COUNT = 16_000
MAX_CELL_COUNT = 1_000_000_000
MAX_CLASS_COUNT = 255
MAX_LABEL_COUNT = 31
MAX_CATEGORY_COUNT = 1_000
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_ARCHIVE_FILE_COUNT = 100_000
MAX_WINDOW_LENGTH = 4_096
MAX_AXIS_COUNT = 128
MAX_AUDIO_SECONDS = 4 * 3_600
MAX_IMAGE_SIDE = 96
MAX_MODEL_BYTES = 256 * 2**20


def require_at_most(count: int, limit: int, unit: str, remedy: str) -> None:
    if count > limit:
        raise GeotinyError(f"{count:,} {unit} is over the limit of {limit:,}. {remedy}")
