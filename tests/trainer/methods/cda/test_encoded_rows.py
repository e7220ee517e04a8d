import numpy as np
import pytest
from scipy import sparse

from geotiny.trainer.estimators.scaling import fit_scaling
from geotiny.trainer.methods.cda.encoded_rows import encode_rows


def decode_rows(rows):
    values = rows.values.toarray() if sparse.issparse(rows.values) else rows.values
    return rows.offset + rows.step * values


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", ["robust", "standard", "minmax", "shared"])
def test_encoding_error_is_at_most_half_a_step(dtype, scale):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(700, 5)) * [1e-5, 1, 1e4, 0, 1] + [0, 1e3, 0, 7, 0]).astype(dtype)
    X[:, 4] = rng.integers(0, 4, 700)
    X[:4, :3] = [[np.nan], [np.inf], [-np.inf], [1e30]]
    scaling = fit_scaling(X, scale, categorical=[4])
    rows = encode_rows(X, scaling)
    assert rows.values.dtype == np.int16
    assert (np.abs(decode_rows(rows) - scaling.transform(X)) <= rows.step / 2 + 1e-9).all()
    assert rows.step.max() < 0.04


def test_uint8_rows_are_not_copied():
    X = np.random.default_rng(0).integers(0, 256, (50, 20), np.uint8)
    X[:, 3] = 9
    scaling = fit_scaling(X)
    rows = encode_rows(X, scaling)
    assert rows.values is X
    np.testing.assert_allclose(decode_rows(rows), scaling.transform(X), atol=1e-12)


def test_uint8_rows_are_clipped():
    X = np.random.default_rng(0).integers(0, 3, (100, 2), np.uint8)
    X[0] = 255
    scaling = fit_scaling(X, "robust")
    np.testing.assert_allclose(decode_rows(encode_rows(X, scaling))[0], scaling.clip_limit)


@pytest.mark.parametrize("fitted_on", ["sparse", "dense"])
def test_sparse_rows_stay_sparse(fitted_on):
    X = sparse.random(200, 8, density=0.7, format="csr", random_state=0)
    X.data[0] = 1e3
    scaling = fit_scaling(X if fitted_on == "sparse" else X.toarray(), "robust")
    rows = encode_rows(X, scaling)
    assert rows.values.nnz == X.nnz
    np.testing.assert_allclose(decode_rows(rows), scaling.transform(X), atol=1e-5)


def test_duplicate_sparse_entries_are_summed_without_modifying_input():
    X = sparse.csr_matrix(([1.0, 2.0, 5.0], [0, 0, 1], [0, 2, 3]), (2, 2))
    scaling = fit_scaling(X.toarray(), "minmax")
    np.testing.assert_allclose(decode_rows(encode_rows(X, scaling)), np.eye(2))
    assert X.nnz == 3
