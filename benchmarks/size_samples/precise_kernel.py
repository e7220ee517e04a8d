"""The 16-bit kernel classifiers of the classification group, with a 64-bit kernel stage."""

from itertools import count

import numpy as np
from msgspec.structs import replace

from benchmarks.size_samples import classification
from geotiny.model import IntegerModel
from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.precise_kernel import (
    FACTOR_COUNT,
    MAX_COEFFICIENT_COUNT,
    Q26_ONE,
    PreciseKernel,
)


def generate_model(seed: int) -> IntegerModel:
    rng = np.random.default_rng(seed)
    for model in map(classification.generate_model, count(1_000 * seed)):
        if (kernel := model.find_stage(Kernel)) and kernel.vectors.bits == 16:
            break
    # Most models have few vectors, so that they fit the smallest cores.
    max_vector_count = 8 if seed % 7 else MAX_COEFFICIENT_COUNT // kernel.output_count - 1
    vectors = replace(kernel.vectors, points=kernel.vectors.points[:max_vector_count])
    stage = PreciseKernel(
        vectors,
        int(rng.integers(0, 20)),
        rng.integers(0, Q26_ONE, FACTOR_COUNT),
        rng.integers(-Q26_ONE, Q26_ONE, (1 + vectors.count, kernel.output_count)),
        int(rng.integers(0, 16)),
        int(rng.integers(2**20, 2**24)),
    )
    return replace(model, stages=tuple(stage if old is kernel else old for old in model.stages))
