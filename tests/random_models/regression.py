"""Random regression models, whose values range from subnormal to the largest float32."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import INT16_MAX
from geotiny.model.stages.radial_basis import RadialBasis
from geotiny.model.stages.value_output import VALUE_LIMIT, ValueOutput
from geotiny.model.tasks.regression import Regression
from random_models import stages, window

_HEAD_BOUND = 2**28

# kind: (the head stage's tag, its bits, the number of targets, options)
_ARCHITECTURES = {
    "linear_value": ("dense", 8, 1, ("select",)),
    "kernel_values": ("kernel", 16, 2, ("gain",)),
    "radial_value": ("radial_basis", 16, 1, ("knee",)),
    "radial_values": ("radial_basis", 16, 3, ("indicators",)),
}


def _generate_radial_basis(rng, target_count, centre):
    count, max_inverse_width = int(rng.integers(1, 30)), int(rng.choice([255, 65535]))
    return RadialBasis(
        stages.generate_dense(rng, 16, target_count, centre, _HEAD_BOUND),
        stages.generate_vectors(rng, 16, count, centre).points >> 7,
        rng.integers(1, max_inverse_width + 1, count),
        max_inverse_width.bit_length() - int(rng.integers(0, 4)),
        rng.integers(-INT16_MAX, INT16_MAX + 1, (count, target_count)),
        int(np.ceil(np.log2(count * 2**30 / _HEAD_BOUND))),
    )


def _generate_output(rng, count):
    return ValueOutput(
        gain=rng.integers(1, 2**16, count),
        shift=rng.integers(0, 6, count),
        offset=rng.integers(-(2**20), 2**20, count),
        minimum=rng.choice([-VALUE_LIMIT, -(2**21)], count),
        maximum=rng.choice([VALUE_LIMIT, 2**21], count),
        exponent=rng.choice([-149, -135, -20, -10, 0, 104], count),
    )


def generate_regressor(kind, seed=0, feature_count=None):
    rng = np.random.default_rng([seed, list(_ARCHITECTURES).index(kind)])
    head_tag, bits, target_count, options = _ARCHITECTURES[kind]
    feature_count = feature_count or int(rng.integers(1, 20))
    activation_max = stages.get_activation_max(bits)
    quantiser = stages.generate_input_quantiser(rng, feature_count, activation_max, options)
    centre = stages.get_centre(quantiser)
    if head_tag == "dense":
        heads = [stages.generate_dense(rng, bits, target_count, centre, _HEAD_BOUND)]
    elif head_tag == "kernel":
        heads = [stages.generate_kernel(rng, bits, 9, target_count, centre, _HEAD_BOUND)]
    else:
        projection, centre = stages.generate_projection(rng, 16, int(rng.integers(1, 7)), centre)
        heads = [projection, _generate_radial_basis(rng, target_count, centre)]
    return IntegerModel(
        stages.build_columns(feature_count),
        Regression(tuple(f"y{index}" for index in range(target_count))),
        (quantiser, *heads, _generate_output(rng, target_count)),
    )


def generate_window_regressor(row_kind, seed=0):
    classifier = next(iter(window.KINDS.values()))(seed)
    model = generate_regressor(row_kind, seed, classifier.infer_ports()[1].width)
    return replace(model, columns=classifier.columns, stages=(classifier.stages[0], *model.stages))


KINDS = {kind: partial(generate_regressor, kind) for kind in _ARCHITECTURES} | {
    f"window_{kind}": partial(generate_window_regressor, kind)
    for kind in ("radial_value", "kernel_values")
}
