"""Random classifiers with a 64-bit kernel stage."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.precise_kernel import FACTOR_COUNT, Q26_ONE, PreciseKernel
from random_models import classification


def _generate_model(kind, seed=0, **shape):
    model, rng = (
        classification.generate_classifier(kind, seed, **shape),
        np.random.default_rng(seed),
    )
    kernel = model.get_stage(Kernel)
    vectors, power = kernel.vectors, 1 if kernel.vectors.metric == "laplacian" else 2
    gamma = rng.uniform(0.5, 40) / (vectors.width * 2.0 ** (16 * power))
    distance_shift = max(0, int(-np.log2(gamma * Q26_ONE)))
    factors = np.exp(-np.ldexp(gamma, distance_shift + np.arange(FACTOR_COUNT)))
    stage = PreciseKernel(
        vectors,
        distance_shift,
        np.rint(factors * Q26_ONE).astype(int),
        rng.integers(-Q26_ONE, Q26_ONE + 1, (1 + vectors.count, kernel.output_count)),
        int(rng.integers(9, 16)),
        kernel.output_bound,
    )
    return replace(model, stages=tuple(stage if old is kernel else old for old in model.stages))


KINDS = {
    f"precise_{kind}": partial(_generate_model, kind) for kind in ("gaussian16", "laplacian16")
}
