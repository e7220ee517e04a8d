"""Removal of the inputs whose weights all round to 0."""

import numpy as np
from msgspec.structs import replace

from geotiny.model import IntegerModel
from geotiny.model.footprint import get_core_names, take_inventory
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.projection import Projection


def remove_unused_inputs(model: IntegerModel) -> IntegerModel:
    """Return a model with the same scores that decodes only the inputs that its first layer reads.

    Skipping columns can need a table field. If that makes the model larger on any core, and so
    possibly too large for its budget, `model` is returned.
    """
    quantiser, consumer, *later_stages = model.stages
    layer = consumer.layer if isinstance(consumer, Projection) else consumer
    if not (isinstance(quantiser, InputQuantiser) and isinstance(layer, Dense)):
        return model
    used = np.flatnonzero(layer.weights.any(axis=0))
    if len(used) in (0, quantiser.width):
        return model
    layer = replace(layer, weights=layer.weights.take(used, axis=1))
    consumer = replace(consumer, layer=layer) if isinstance(consumer, Projection) else layer
    reduced = replace(model, stages=(quantiser.select_features(used), consumer, *later_stages))
    before, after = take_inventory(model), take_inventory(reduced)
    is_larger = any(
        after.estimate_footprint(core).flash > before.estimate_footprint(core).flash
        for core in get_core_names()
    )
    return model if is_larger else reduced
