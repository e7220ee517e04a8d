import numpy as np
import pytest

from geotiny.trainer.methods.v_matrix import VDefinition

G = {"step": lambda z: 1.0 * (z >= 0), "gaussian": lambda z: np.exp(-8 * z**2)}


@pytest.mark.parametrize("measure", ["uniform", "empirical"])
@pytest.mark.parametrize("g", G)
@pytest.mark.parametrize("combine", ["mean", "product"])
def test_v_matches_numerical_integration(measure, g, combine):
    rows = np.random.default_rng(0).exponential(size=(16, 3)) * [1, 50, 0.1] + 7
    normalised = (rows - rows.min(axis=0)) / np.ptp(rows, axis=0)
    nodes = normalised if measure == "empirical" else np.linspace(0, 1, 5001)[:, None]
    values = G[g](nodes[None] - normalised[:, None])  # rows, nodes, coordinates
    reduce = np.mean if combine == "mean" else np.prod
    definition = VDefinition(measure, g, combine)
    pairs = np.einsum("inc,jnc->ijc", values, values) / len(nodes)
    np.testing.assert_allclose(definition.compute_matrix(rows), reduce(pairs, axis=2), atol=1e-3)
    expected = reduce(values.mean(axis=1), axis=1)
    np.testing.assert_allclose(definition.compute_vector(rows, rows), expected, atol=1e-3)
