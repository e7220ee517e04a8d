"""On every instruction set, the exported C gives the host's results within the estimated costs."""

import re

import numpy as np
import pytest
from agreement import assert_core_matches_host, generate_stress_stream
from cores import ALL_CORES, STRICT_FLAGS, get_core_params, sample_cores
from random_models import KINDS, generate_model, learners
from random_models.stages import replace_stage
from sklearn.datasets import load_wine

from geotiny import GeotinyClassifier
from geotiny.codegen.c import generate_c_sources
from geotiny.model import inference
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.vectors import Vectors
from geotiny.targets.emulation import CORES, measure_function
from geotiny.targets.emulation.building import compile_sources, read_section_sizes, read_symbols


@pytest.mark.parametrize(
    ("kind", "core"),
    [
        pytest.param(kind, *core.values, marks=core.marks)
        for kind in KINDS
        if kind not in learners.KINDS
        for core in sample_cores(kind)
    ],
)
def test_every_model_kind_matches_host(kind, core):
    """tests/learning has the learners."""
    assert_core_matches_host(generate_model(kind, seed=list(CORES).index(core)), core)


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True)
    return GeotinyClassifier("cda").fit(X, y).model_, X


@pytest.mark.parametrize("core", ALL_CORES)
def test_trained_model_matches_host(core, wine):
    model, X = wine
    assert_core_matches_host(model, core, X)


def saturate_weights(model):
    """Maximise the first row's weights, so that infinite inputs maximise its accumulator."""
    layer = model.get_stage(Dense)
    weights = layer.weights.copy()
    weights[0] = (1 << layer.bits - 1) - 1
    return replace_stage(model, Dense, weights=weights)


@pytest.mark.parametrize(
    "core", get_core_params("cortex-m0", "cortex-m4", "rv32imc", "avr-mega", "xtensa-lx6")
)
@pytest.mark.parametrize(
    ("kind", "feature_count"), [("linear8", 71), ("linear8", 301), ("linear4", 613)]
)
def test_unrolled_rows_match_host(kind, feature_count, core):
    model = saturate_weights(generate_model(kind, feature_count=feature_count, class_count=7))
    assert model.get_stage(Dense).weight_matrix.is_unrolled
    rows = generate_stress_stream(model, 12).samples
    rows[0] = np.inf
    assert_core_matches_host(model, core, rows)


@pytest.mark.parametrize("core", get_core_params("cortex-m0", "avr"))
def test_nearest_vector_tie_selects_first(core):
    model = generate_model("prototypes4", class_count=5, vector_count=10)
    points = np.tile(model.get_stage(Prototypes).vectors.points[:5], (2, 1))
    model = replace_stage(model, Prototypes, vectors=Vectors(4, points), class_sizes=np.full(5, 2))
    assert_core_matches_host(model, core)


@pytest.mark.parametrize("core", get_core_params("avr-mega", "cortex-m0"))
@pytest.mark.parametrize(
    ("kind", "shape", "min_flash_bytes"),
    [
        ("prototypes_direct", {"feature_count": 530, "vector_count": 150}, 2**15),
        ("gaussian8", {"feature_count": 100, "vector_count": 700}, 2**16),
        ("cro", {"feature_count": 300, "projection_width": 450}, 2**17),
    ],
)
def test_tables_exceeding_maximum_array_size(kind, shape, min_flash_bytes, core):
    model = generate_model(kind, **shape)
    assert (
        assert_core_matches_host(model, core, generate_stress_stream(model, 10)).flash_bytes
        > min_flash_bytes
    )


@pytest.mark.parametrize("core", get_core_params("avr", "avr-mega", "xtensa-lx106"))
def test_constants_stay_in_flash(core):
    with compile_sources(generate_c_sources(generate_model("gaussian8"), "m"), core) as build:
        assert read_section_sizes(build.link_entry("m_probabilities")).static_ram == 0
        # An ESP8266 keeps .rodata in RAM. Only the labels, which m_label returns, may be there.
        sections = set(re.findall(rb"\.rodata[\w.]*", (build.directory / "m.c.o").read_bytes()))
        assert all(b"labels" in section for section in sections)


@pytest.mark.parametrize("core", get_core_params("cortex-m0", "rv32imc", "avr"))
def test_no_floating_point_routine_is_linked(core):
    sources = generate_c_sources(generate_model("gaussian16"), "m")
    sources["half.c"] = "float half(float x) { return x * 0.3f; }"
    with compile_sources(sources, core) as build:
        model, control = (
            [
                name
                for name in read_symbols(build.link_entry(entry))
                if re.search(r"sf\d|sfsi|_fp_", name)
            ]
            for entry in ("m_probabilities", "half")
        )
    assert control and not model


@pytest.mark.parametrize("core", get_core_params("cortex-m0", "cortex-m4", "avr-mega"))
@pytest.mark.parametrize("flags", ["-O0", "-O2 -fno-omit-frame-pointer", "-flto", "-DGT_PLAIN"])
def test_other_compiler_flags_match_host(flags, core):
    for model in (
        generate_model("prototypes4"),
        generate_model("linear8", feature_count=71, class_count=7),
    ):
        rows = generate_stress_stream(model).samples
        result = measure_function(
            generate_c_sources(model, "m"), "m_predict", rows, core, [*STRICT_FLAGS, *flags.split()]
        )
        assert (
            result.return_values.tolist()
            == inference.run_inference(model, rows).predictions.tolist()
        )
