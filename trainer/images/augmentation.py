"""Slightly shifted, rotated and stretched copies of images."""

import numpy as np
from scipy import sparse

_MAX_SHIFT = 0.05  # of a side
_MAX_ROTATION = 0.17  # radians
_MAX_STRETCH = 0.1  # in scale and in shear
_BLOCK_ROW_COUNT = 256  # the most images that share one warp
_MIN_WARP_COUNT = 64


def warp_images(pixels: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Return each row of 8-bit pixels under a random affine map. Edges are repeated."""
    warped = np.empty_like(pixels)
    block_count = min(len(pixels), max(_MIN_WARP_COUNT, len(pixels) // _BLOCK_ROW_COUNT))
    for rows in np.array_split(rng.permutation(len(pixels)), block_count):
        images = np.ascontiguousarray(pixels[rows].T, np.float32)
        warped[rows] = (_draw_warp(shape, rng) @ images + 0.5).astype(np.uint8).T
    return warped


def _draw_warp(shape: tuple[int, int], rng: np.random.Generator) -> sparse.csr_array:
    """A matrix that interpolates an image bilinearly. One product warps a block of images."""
    angle, last = rng.uniform(-_MAX_ROTATION, _MAX_ROTATION), np.array(shape)[:, None] - 1
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear += rng.uniform(-_MAX_STRETCH, _MAX_STRETCH, (2, 2))
    shift = rng.uniform(-_MAX_SHIFT, _MAX_SHIFT, (2, 1)) * (last + 1)
    source = linear @ (np.indices(shape).reshape(2, -1) - last / 2) + last / 2 + shift
    first, fraction = np.divmod(source.clip(0, last), 1)
    rows, columns = np.minimum(first[..., None] + [0, 1], last[..., None]).astype(np.int32)
    row_weights, column_weights = np.stack([1 - fraction, fraction], axis=-1).astype(np.float32)
    indices = (rows[:, :, None] * shape[1] + columns[:, None]).ravel()
    weights = (row_weights[:, :, None] * column_weights[:, None]).ravel()
    row_starts = np.arange(0, len(indices) + 1, 4)
    return sparse.csr_array((weights, indices, row_starts), (len(rows), len(rows)))
