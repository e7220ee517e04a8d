"""The height and width of the images in a data set."""

import re
from collections.abc import Sequence

from geotiny import limits
from geotiny.errors import GeotinyError

MIN_IMAGE_SIDE = 2


def parse_image_shape(image: str | Sequence[int]) -> tuple[int, int]:
    """From text such as 28x28, or a pair of integers."""
    text = "x".join(map(str, image)) if isinstance(image, tuple | list) else str(image)
    match = re.fullmatch(r"\s*(\d{1,9})\s*[x\u00d7]\s*(\d{1,9})\s*", text.lower())
    if not match:
        raise GeotinyError(f"`image` must be a height and a width, such as 24x32; got {image!r}.")
    height, width = int(match[1]), int(match[2])
    if min(height, width) < MIN_IMAGE_SIDE or max(height, width) > limits.MAX_IMAGE_SIDE:
        raise GeotinyError(
            f"Each side of an `image` must be from {MIN_IMAGE_SIDE} to {limits.MAX_IMAGE_SIDE} "
            f"pixels; got {height}x{width}."
        )
    return height, width


def require_pixel_count(count: int, shape: tuple[int, int], subject: str) -> None:
    """`subject` has `count` values."""
    height, width = shape
    if count != height * width:
        is_colour = count in (3 * height * width, 4 * height * width)
        raise GeotinyError(
            f"{subject} has {count} values, but `image={height}x{width}` needs {height * width}. "
            + ("Convert colour to grey." if is_colour else "Check the size, and the columns.")
        )
