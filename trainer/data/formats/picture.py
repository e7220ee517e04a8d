"""PNG, JPEG and BMP files, as a table with one row for each image."""

import struct
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.trainer.data.containers import Inventory, Source, make_read_error
from geotiny.trainer.data.formats.edge_impulse import assign_labels
from geotiny.trainer.data.image_shape import MIN_IMAGE_SIDE
from geotiny.trainer.data.messages import Omission
from geotiny.trainer.data.part import build_part, require_size
from geotiny.trainer.data.table import FILE, Table

if TYPE_CHECKING:
    from PIL.Image import Image

_DEFAULT_SIDE = 48  # the longer side, for images that are too large
_MIN_MAJORITY = 10  # a few plots among tables do not make a data set of images


def is_picture(source: Source) -> bool:
    return source.extension in ("png", "jpg", "jpeg", "bmp")


def holds_pictures(inventory: Inventory) -> bool:
    count = sum(map(is_picture, inventory.sources))
    return count > _MIN_MAJORITY * (len(inventory.sources) - count)


def read_picture_table(inventory: Inventory, shape: tuple[int, int] | None) -> Table:
    """Convert to grey, and resize to `shape` or, by default, to the commonest size."""
    sources = list(filter(is_picture, inventory.sources))
    others = [Omission("non-image file(s)", s.name) for s in inventory.sources if not is_picture(s)]
    shapes, modes = zip(*map(_read_header, sources), strict=True)
    shape = shape or _select_shape(shapes)
    require_size(len(sources), shape[0] * shape[1])
    is_16_bit = [mode.startswith("I") for mode in modes]
    if any(is_16_bit) and not all(is_16_bit):
        deep, shallow = (sources[is_16_bit.index(flag)].name for flag in (True, False))
        raise GeotinyError(f"{deep} has 16 bits a pixel, and {shallow} has 8. Use one depth.")
    pixels = np.stack([_read_pixels(source, shape) for source in sources])

    notes = []
    if count := sum(other != shape for other in shapes):
        notes.append(
            f"Resized {count:,} image(s) to a height of {shape[0]} and a width of {shape[1]}."
        )
    if count := sum(mode.startswith(("RGB", "P", "CMYK")) for mode in modes):
        notes.append(f"Converted {count:,} colour image(s) to grey.")
    frame = pl.DataFrame({FILE: [source.name for source in sources]})
    template = replace(build_part(sources[0], frame.head(1)), rows="")
    parts = [replace(template, name=source.name, path=source.path) for source in sources]
    return Table(
        frame,
        (),
        {},
        tuple(assign_labels(parts, inventory.label_files)),
        np.arange(len(parts)),
        np.ones(len(parts), int),
        np.zeros(len(parts), bool),
        (*inventory.omissions, *others),
        tuple(notes),
        pixels=pixels,
    )


def _select_shape(shapes: Sequence[tuple[int, int]]) -> tuple[int, int]:
    commonest = Counter(shapes).most_common(1)[0][0]
    factor = _DEFAULT_SIDE / max(commonest) if max(commonest) > limits.MAX_IMAGE_SIDE else 1
    height, width = (max(MIN_IMAGE_SIDE, round(side * factor)) for side in commonest)
    return height, width


@contextmanager
def _open_picture(source: Source) -> Iterator["Image"]:
    import PIL.Image

    limit_errors = (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning)
    try:
        with warnings.catch_warnings(), source.open_stream() as stream:
            warnings.simplefilter("ignore")  # about metadata, which is not used
            warnings.simplefilter("error", PIL.Image.DecompressionBombWarning)
            yield PIL.Image.open(stream, formats=("PNG", "JPEG", "BMP"))
    except PIL.UnidentifiedImageError:
        raise make_read_error(source.name, ValueError("not a PNG, JPEG or BMP image")) from None
    except limit_errors:
        raise GeotinyError(
            f"{source.name} has over {PIL.Image.MAX_IMAGE_PIXELS:,} pixels. Resize it first."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, LookupError, struct.error) as error:
        raise make_read_error(source.name, error) from None


def _read_header(source: Source) -> tuple[tuple[int, int], str]:
    """The height and width as stored, and Pillow's mode."""
    with _open_picture(source) as image:
        return (image.height, image.width), image.mode


def _read_pixels(source: Source, shape: tuple[int, int]) -> np.ndarray:
    """The upright image in grey, on white where it is transparent, as uint8 or uint16."""
    import PIL.Image
    import PIL.ImageOps

    with _open_picture(source) as image:
        image.draft("L", (4 * max(shape),) * 2)  # decodes a large JPEG at a fraction of its size
        PIL.ImageOps.exif_transpose(image, in_place=True)
        is_16_bit = image.mode.startswith("I")
        if image.has_transparency_data and not is_16_bit:
            white = PIL.Image.new("RGBA", image.size, "white")
            image = PIL.Image.alpha_composite(white, image.convert("RGBA"))
        grey = image.convert("F" if is_16_bit else "L")
        values = np.asarray(grey.resize(shape[::-1], PIL.Image.Resampling.BOX))
    return np.rint(values).astype(np.uint16) if is_16_bit else values
