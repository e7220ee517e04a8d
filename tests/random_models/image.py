"""Random models that start with an image stage."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from geotiny.model.stages.image import PixelScale
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.trainer.images import grids
from random_models import classification, regression, stages


def generate_image_stage(rng, channels, shape=None):
    shape = shape or tuple(rng.integers(2, 12, 2).tolist())
    grid = grids.build_grid(shape, int(rng.integers(2, 5)), channels)
    if channels == "intensity" and rng.random() < 0.4:
        grid = grids.build_pixel_grid(shape)
    elif min(shape) >= 4 and rng.random() < 0.4:
        grid = replace(grid, bin_size=2, row_count=1, column_count=shape[1] // 2)
    scale = PixelScale()
    if rng.random() < 0.6:
        exponent, offset, gain = rng.integers([-20, -9999, 1], [20, 9999, 257]).tolist()
        scale = PixelScale(exponent, offset, gain, offset + 99)
    stage = grids.build_stage(grid, scale, rng.choice([1, 1.7]))
    count = stage.width if rng.random() < 0.3 else max(1, stage.width * 2 // 3)
    return stage.select_features(rng.choice(stage.width, count, replace=False))


def prepend_image(generate_base, channels, output, seed=0, shape=None):
    """`output` is "features" as activations, "quantised" activations, or "readings"."""
    stage = generate_image_stage(np.random.default_rng(seed), channels, shape)
    model = generate_base(seed, feature_count=stage.width)
    zeros = 0 * model.input_quantiser.column
    model = stages.replace_stage(model, InputQuantiser, exponent=zeros + 1, offset=zeros + 40)
    if output == "quantised":
        stage = stage.absorb_quantiser(model.input_quantiser)
    stage = replace(stage, outputs_activations=output != "readings")
    columns = stages.build_columns(np.prod(stage.shape))
    row_stages = model.stages[stage.outputs_activations :]
    return replace(model, columns=columns, stages=(stage, *row_stages))


KINDS = {
    "image_gradients": partial(
        prepend_image, classification.KINDS["linear8"], "gradients", "features"
    ),
    "image_both": partial(prepend_image, classification.KINDS["prototypes4"], "both", "quantised"),
    "image_values": partial(
        prepend_image, regression.KINDS["radial_value"], "intensity", "readings"
    ),
}
