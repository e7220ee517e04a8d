"""The learners' rules, against the oracle and under any sequence of calls."""

import subprocess
from importlib import import_module

import numpy as np
import pytest
from agreement import assert_core_matches_host, generate_stress_stream
from cores import EMBEDDED_CORES, STRICT_FLAGS
from fake_boards import SANITIZER_FLAGS
from msgspec.structs import replace
from random_models import audio, generate_model, image, learners

from geotiny.codegen.c import generate_c_sources
from geotiny.model.instructions import estimate_instructions
from geotiny.model.tasks.regression import decode_values
from geotiny.targets.emulation import CORES, learning, simulate

GENERATORS = (learners.generate_classifier, learners.generate_detector, learners.generate_regressor)

# Each learner takes a million random calls. Its state is sometimes overwritten with random bytes.
FUZZER_SOURCE = r"""
#include <assert.h>
#include <string.h>
#include "c.h"
#include "d.h"
#include "r.h"

static uint32_t draw(void) {
    static uint64_t seed = 1;
    return (uint32_t)((seed = seed * 6364136223846793005u + 1442695040888963407u) >> 32);
}

static void randomise(void *bytes, size_t size) {
    const uint32_t mode = draw() % 4;
    while (size--) ((uint8_t *)bytes)[size] = (uint8_t)(mode ? draw() : -(draw() & 1));
}

#define FUZZ(name, NAME, label, is_valid, other_calls) { \
    name##_learner learner, before; \
    name##_embedding embeddings[64]; \
    float row[NAME##_NUM_FEATURES], references[8]; \
    int32_t scores[NAME##_LEARNER_NUM_SCORES]; \
    uint8_t bytes[NAME##_LEARNER_SIZE]; \
    name##_learner_init(&learner); \
    for (long i = 0; i != 1000000; i++) { \
        const int index = (int)(draw() % 11) - 2; \
        name##_embedding *const embedding = embeddings + (i < 64 ? i : draw() % 64); \
        if (i < 64 || i % 256 == 0) randomise(row, sizeof row), name##_embed(row, embedding); \
        if (i % 16 == 0) randomise(references, sizeof references), before = learner; \
        if (name##_learn_embedding(&learner, embedding, label) != NAME##_OK) { \
            assert(!(is_valid) && (i % 16 || !memcmp(&before, &learner, sizeof learner.state))); \
        } else { \
            assert(is_valid); \
        } \
        if (i % 64 == 0) name##_score_embedding(&learner, embedding, scores); \
        if (i % 1000 == 0) { other_calls; } \
        if (i > 500000 && i % 500 == 0) randomise(&learner, sizeof learner); \
    } \
    memcpy(bytes, name##_learner_save(&learner), sizeof bytes); \
    assert(sizeof learner == sizeof bytes); \
    name##_learner_init(&learner); \
    before = learner; \
    for (size_t bit = 0; bit != 8 * sizeof bytes; bit++) { \
        bytes[bit / 8] ^= 1 << bit % 8; \
        assert(name##_learner_restore(&learner, bytes) == NAME##_INVALID_STATE); \
        bytes[bit / 8] ^= 1 << bit % 8; \
    } \
    assert(!memcmp(&before, &learner, sizeof learner)); \
    assert(name##_learner_restore(&learner, bytes) == NAME##_OK); \
    assert(!memcmp(bytes, &learner, sizeof learner)); \
    memset((uint8_t *)&learner + sizeof learner / 2, 0xFF, sizeof learner / 2); /* a torn write */ \
    assert(name##_learner_restore(&learner, &learner) == NAME##_INVALID_STATE); \
    assert(!memcmp(&before, &learner, sizeof learner.state)); \
}

int main(void) {
    FUZZ(c, C, index, index >= 0 && index < C_MAX_CLASSES,
         (i % 2000 ? c_forget_class : c_reset_class)(&learner, index))
    FUZZ(d, D, index / 6, index < 6,
         d_forget_class(&learner, index); d_set_sensitivity(&learner, (int)draw() >> 18))
    FUZZ(r, R, references, 1, (void)index)
}
"""


@pytest.mark.parametrize("generate", GENERATORS)
@pytest.mark.parametrize("seed", [1, 4])
def test_state_matches_oracle_after_each_update(generate, seed):
    model, rng = generate(seed), np.random.default_rng(seed)
    learner, embeddings = model.learner, learners.generate_embeddings(model, 120, seed)
    embeddings = embeddings[rng.integers(len(embeddings), size=200)]  # repeats change their labels
    if learner.teachable_class_count:
        targets = rng.integers(learner.teachable_class_count, size=len(embeddings))
    else:
        targets = decode_values(embeddings.scores) * rng.normal(0.7, 0.1, embeddings.scores.shape)
        targets = np.where(rng.random(targets.shape) < 0.1, np.nan, targets).astype(np.float32)
    state, learn_row = learner.create_state(), import_module(f"oracle.{learner.tag}").learn_row
    expected = state.view(learner.element_type).tolist()
    for index, target in enumerate(targets.tolist()):
        row = embeddings[index : index + 1]
        learner.learn(state, row.batch, targets[index : index + 1])
        learn_row(learner, expected, row.scores[0].tolist(), row.coordinates[0].tolist(), target)
        assert state.view(learner.element_type).tolist() == expected


def test_a_million_random_calls_are_safe_and_damaged_bytes_are_refused(tmp_path):
    classifier = learners.append_learner(learners.generate_frozen_classifier(3, 4), 4)
    models = {"c": classifier, "d": learners.generate_detector(4, 3)}
    models["r"] = generate_model("learnable_regressor", 4)
    sources = {"fuzzer.c": FUZZER_SOURCE}
    for name, model in models.items():
        sources |= generate_c_sources(model, name)
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    units = [name for name in sources if name.endswith(".c")]
    subprocess.run(["cc", "-O1", *SANITIZER_FLAGS[1:], *units], cwd=tmp_path, check=True)
    subprocess.run(tmp_path / "a.out", check=True)


@pytest.mark.parametrize("core", EMBEDDED_CORES)
def test_learners_match_the_host_on_every_core(core):
    """AVR, with its 16-bit int, runs every learner, and the other cores take turns."""
    seed = list(CORES).index(core)
    for generate in GENERATORS if core == "avr" else [GENERATORS[seed % 3]]:
        model = generate(seed)
        result = assert_core_matches_host(model, core).learning
        assert result.updates >= 24
        assert max(result.update_cost, result.prediction_cost) <= estimate_instructions(model, core)


def _generate_audio_classifier():
    source = audio.generate_audio_classifier(True, 1)
    head = learners.generate_frozen_classifier(0, source.front_end.width)
    stages = (*source.stages[:1], *head.stages)
    return replace(source, task=head.task, stages=stages)


@pytest.mark.parametrize(
    "generate_frozen",
    [
        learners.generate_frozen_smoothed_classifier,
        _generate_audio_classifier,
        lambda: image.prepend_image(learners.generate_frozen_classifier, "both", "quantised"),
    ],
)
def test_learner_follows_other_front_ends(generate_frozen):
    model = learners.append_learner(generate_frozen(), 4)
    result = simulate(model, generate_stress_stream(model), "host", STRICT_FLAGS, "-O0")
    assert result.learning.updates > 5 and not result.mismatches


def test_simulation_detects_a_learner_that_differs(monkeypatch):
    def render_faulty_adapter(model):
        sources = learning.render_learner_adapter(model)
        return {name: text.replace("row, argument)", "row, 1)") for name, text in sources.items()}

    monkeypatch.setattr(
        "geotiny.targets.emulation.simulation.render_learner_adapter", render_faulty_adapter
    )
    model = learners.generate_classifier()
    result = simulate(model, generate_stress_stream(model), optimisation="-O0")
    assert result.first_mismatch is None and result.mismatches == result.learning.mismatches > 20
