import numpy as np
import pytest
from scipy.fft import dct
from scipy.special import ndtr, ndtri, owens_t

from geotiny.trainer.estimators.heads import CroMap, LinearHeads
from geotiny.trainer.methods.lugsi.cro import build_dct_matrix, fit_cro_map


def test_matrix_equals_dct_of_permuted_input():
    x = np.random.default_rng(0).normal(size=5)
    shuffled = np.zeros(32)
    shuffled[np.random.default_rng(3).permutation(32)] = [*x, *-x] * 3 + [0, 0]
    np.testing.assert_allclose(
        build_dct_matrix(5, 16, 3) @ x, dct(shuffled, norm="ortho")[1:17], atol=1e-6
    )


@pytest.mark.parametrize("cosine", [-0.5, 0.0, 0.5, 0.9])
@pytest.mark.parametrize("top_k", [256, 2048])
def test_overlap_converges_to_owens_t_kernel(cosine, top_k):
    a, b = np.linalg.qr(np.random.default_rng(0).normal(size=(40, 2)))[0].T
    cro = CroMap(LinearHeads(build_dct_matrix(40, 4096, 0), np.zeros(4096)), top_k)
    first, second = cro(np.array([a, cosine * a + np.sqrt(1 - cosine**2) * b]))
    gamma = ndtri(top_k / 4096)
    kernel = ndtr(gamma) - 2 * owens_t(gamma, np.sqrt((1 - cosine) / (1 + cosine)))
    assert first @ second / 4096 == pytest.approx(kernel, abs=3 * np.sqrt(kernel / 4096) + 1e-4)


def test_map_has_8_bit_weights_and_depends_on_norm():
    sample = np.random.default_rng(0).normal(5, 1, (100, 6))
    cro = fit_cro_map(sample, 64, 32, seed=0)
    codes = 127 * cro.transform.weights / np.abs(cro.transform.weights).max(axis=1, keepdims=True)
    np.testing.assert_allclose(codes, codes.round(), atol=1e-9)
    near, far = cro(sample.mean(axis=0) + np.outer([0.2, 3], np.ones(6)))
    assert near @ far < 28
