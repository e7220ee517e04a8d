"""The size model against the real compilers, on models that it was not fitted to. The emulated
cores' tests check that it bounds the flash and the measured RAM of every model that they run."""

import numpy as np
import pytest
from cores import get_core_params
from random_models import generate_model

from geotiny.codegen.c import generate_c_sources
from geotiny.errors import GeotinyError
from geotiny.model.footprint import estimate_footprint
from geotiny.targets.emulation import measure_flash_bytes


def generate_compact_model(seed):
    rng = np.random.default_rng(seed)
    feature_count, width, vector_count = rng.integers([4, 4, 10], [100, 24, 200]).tolist()
    return generate_model(
        "prototypes4",
        100 + seed,
        feature_count=feature_count,
        class_count=2 + seed % 9,
        projection_width=width,
        vector_count=vector_count,
    )


def measure_overestimate(model, core):
    return estimate_footprint(model, core).flash - measure_flash_bytes(
        generate_c_sources(model, "m"), "m_predict", core
    )


@pytest.mark.parametrize("core", get_core_params("cortex-m0"))
def test_compact_model_estimate_is_within_50_bytes(core):
    overestimates = [measure_overestimate(generate_compact_model(seed), core) for seed in range(16)]
    assert min(overestimates) >= 0 and max(overestimates) <= 50


@pytest.mark.parametrize(
    "core", get_core_params("cortex-m4", "rv32imc", "avr", "xtensa-lx6", "xtensa-lx106")
)
def test_estimate_is_tight_on_other_cores(core):
    overestimates = [measure_overestimate(generate_compact_model(seed), core) for seed in range(3)]
    assert min(overestimates) >= 0 and max(overestimates) <= (300 if core == "avr" else 200)


def test_each_vector_adds_its_size():
    shape = {"feature_count": 9, "class_count": 4, "projection_width": 10}
    small, large = (
        generate_model("prototypes8", vector_count=count, **shape) for count in (40, 60)
    )
    assert estimate_footprint(large).flash - estimate_footprint(small).flash == 200


def test_unknown_core_is_reported():
    with pytest.raises(GeotinyError, match="z80"):
        estimate_footprint(generate_model("linear8"), "z80")
