"""Conversion of a `Network` to a projection and a radial basis stage."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import INT16_MAX, MAX_SHIFT, Q15_ONE, Q27_ONE, UINT8_MAX
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.projection import Projection
from geotiny.model.stages.radial_basis import CENTRE_STEP, RadialBasis
from geotiny.trainer.quantise.linear import round_with_feedback
from geotiny.trainer.tasks.regression.network import Network
from geotiny.trainer.tasks.regression.optimiser import Optimiser
from geotiny.trainer.tasks.regression.problem import Problem

_HEADROOM = 1.3  # the projected activations cover this multiple of the training rows' range
_MAX_HEAD = 2**28  # a bound on each of a head's three parts: linear term, Gaussians and bias


class NetworkGrid:
    """The integer formats of a network: ``activation = z * density + origin``."""

    def __init__(self, network: Network, problem: Problem) -> None:
        z = problem.features @ network.projection
        middle = (z.min(axis=0) + z.max(axis=0)) / 2
        radius = max(_HEADROOM * np.abs(z - middle).max(), 1e-3)
        self.density = INT16_MAX / 2 / np.abs(network.centres - middle).max(initial=radius)
        self.origin = INT16_MAX / 2 - middle * self.density
        # The inverse width of a Gaussian whose rate is 1.
        unit = np.sqrt(Q27_ONE / np.log(2)) / self.density
        largest = unit * np.exp(network.log_rates.max() / 2)
        self.width_shift = int(np.clip(np.log2(UINT8_MAX / largest), 0, MAX_SHIFT))
        self._unit_inverse_width = unit * 2**self.width_shift

    def quantise_gaussians(self, network: Network) -> tuple[np.ndarray, np.ndarray]:
        """The integer centres and inverse widths."""
        centres = (network.centres * self.density + self.origin) / CENTRE_STEP
        inverse_width = self._unit_inverse_width * np.exp(network.log_rates / 2)
        return (
            np.rint(centres).clip(0, UINT8_MAX).astype(np.int64),
            np.rint(inverse_width).clip(1, UINT8_MAX).astype(np.int64),
        )

    def round_gaussians(self, network: Network) -> Network:
        centres, inverse_width = self.quantise_gaussians(network)
        return replace(
            network,
            centres=(centres * CENTRE_STEP - self.origin) / self.density,
            log_rates=2 * np.log(inverse_width / self._unit_inverse_width),
        )


def quantise_network(network: Network, optimiser: Optimiser) -> IntegerModel:
    """The 16-bit weights are refitted to make up for the rounding of the 8-bit Gaussians."""
    problem = optimiser.problem
    grid = NetworkGrid(network, problem)
    network = optimiser.refit_weights(grid.round_gaussians(network))
    return build_network_model(network, grid, problem)


def build_network_model(network: Network, grid: NetworkGrid, problem: Problem) -> IntegerModel:
    max_slope = _MAX_HEAD / INT16_MAX / len(network.projection)  # reached only by constant data
    slopes = (network.projection.T / problem.deviation * grid.density).clip(-max_slope, max_slope)
    projection = Projection(
        _quantise_layer(slopes, grid.origin - slopes @ problem.mean, problem.activations), INT16_MAX
    )
    coefficients, slopes, (bias,) = np.split(network.weights, [network.centre_count, -1])
    slopes = slopes.T / grid.density
    bias = bias - slopes @ grid.origin
    bounds = (np.abs(slopes).sum(axis=1) * INT16_MAX, np.abs(coefficients).sum(axis=0), abs(bias))
    factor = _MAX_HEAD / max(np.max(bounds), 1)
    linear = _quantise_layer(
        slopes * factor, bias * factor, projection.project(problem.activations)
    )
    coefficients, shift = _normalise(coefficients * factor / Q15_ONE)
    basis = RadialBasis(
        linear,
        *grid.quantise_gaussians(network),
        grid.width_shift,
        np.rint(coefficients).astype(np.int64),
        shift,
    )
    stages = (problem.quantiser, projection, basis)
    return problem.target_scaling.build_model(problem.columns, stages, factor)


def resize_basis(model: IntegerModel, centre_count: int) -> IntegerModel:
    """A model with the size, but not the predictions, of one with `centre_count` centres."""
    *stages, basis, output = model.stages
    assert isinstance(basis, RadialBasis)
    basis = structs.replace(
        basis,
        centres=np.zeros((centre_count, basis.linear.input_count), np.int64),
        inverse_width=np.arange(centre_count) % 2 + 1,
        coefficients=np.zeros((centre_count, basis.linear.output_count), np.int64),
    )
    return structs.replace(model, stages=(*stages, basis, output))


def _normalise(values: np.ndarray) -> tuple[np.ndarray, int]:
    """`values` times the largest power of two at which they fit 16 bits, and its exponent."""
    shift = int(np.clip(np.log2(INT16_MAX / (np.abs(values).max() + 1e-9)), 0, MAX_SHIFT))
    return np.ldexp(values, shift).clip(-INT16_MAX, INT16_MAX), shift


def _quantise_layer(slopes: np.ndarray, bias: np.ndarray, activations: np.ndarray) -> Dense:
    """A 16-bit layer that keeps the scale of its outputs."""
    scaled, shift = _normalise(slopes)
    weights = round_with_feedback(scaled, activations.astype(np.float64), INT16_MAX)
    layer = Dense(16, weights, np.ones(len(bias), np.int64), shift, np.zeros(len(bias), np.int64))
    error = slopes @ activations.mean(axis=0) + bias - layer.compute_heads(activations).mean(axis=0)
    return structs.replace(layer, bias=np.rint(error).astype(np.int64))
