"""Kafai and Eshghi's concomitant rank order (CRO) map."""

import numpy as np
from scipy.fft import dct

from geotiny.trainer.estimators.heads import CroMap, LinearHeads


def build_dct_matrix(input_count: int, output_count: int, seed: int) -> np.ndarray:
    """Return the matrix that repeats [x, -x], pads with zeros, permutes and applies a DCT-II.

    The first DCT output is omitted: it is the sum of x and -x, which is always 0.
    """
    length = 1 << max(output_count, 2 * input_count - 1).bit_length()
    source_indices = np.arange(length - length % (2 * input_count))
    expansion = np.zeros((length, input_count), np.float32)
    permuted_indices = np.random.default_rng(seed).permutation(length)[source_indices]
    expansion[permuted_indices, source_indices % input_count] = 1 - 2 * (
        source_indices // input_count % 2
    )
    return dct(expansion, axis=0, norm="ortho", overwrite_x=True)[1 : output_count + 1].astype(
        np.float64
    )


def fit_cro_map(sample: np.ndarray, output_count: int, top_k: int, seed: int) -> CroMap:
    """Fit a map to `sample`. Its weights are exact in 8 bits, with one scale per output.

    Ranks are invariant to the norm of a row, so rows are centred and extended by a constant equal
    to their root mean square norm.
    """
    centre = sample.mean(axis=0, dtype=np.float64)
    constant = np.sqrt(sample.var(axis=0, dtype=np.float64).sum()) or 1.0
    matrix = build_dct_matrix(sample.shape[1] + 1, output_count, seed)
    step = np.maximum(np.abs(matrix[:, :-1]).max(axis=1, keepdims=True), 1e-12) / 127
    weights = np.rint(matrix[:, :-1] / step) * step
    return CroMap(LinearHeads(weights, constant * matrix[:, -1] - weights @ centre), top_k)
