import subprocess

import numpy as np
import pytest

from geotiny import GeotinyClassifier
from geotiny.codegen.c import generate_c_sources
from geotiny.model.stages.window import Window

RECORDINGS = np.repeat(np.arange(12), 150)
LABELS = RECORDINGS % 2
NOISE = np.random.default_rng(0).normal(size=(len(LABELS), 2))
WAVES = np.sin(np.arange(len(LABELS)) * (0.3 + 0.6 * LABELS))[:, None] + 0.2 * NOISE


def fit(X, **parameters):
    return GeotinyClassifier("lda", **parameters).fit(X, LABELS, recordings=RECORDINGS)


@pytest.mark.parametrize("X", [WAVES, NOISE * (1 + LABELS[:, None])], ids=["tone", "vibration"])
def test_a_signal_gets_a_window(X):
    classifier = fit(X)
    assert classifier.model_.get_stage(Window).is_auto_selected
    assert classifier.score(X, LABELS, recordings=RECORDINGS) > 0.95


def test_independent_rows_that_differ_only_in_their_means_get_none():
    assert not fit(NOISE + 0.5 * LABELS[:, None]).model_.front_end


def test_single_rows_are_kept_on_request_for_bare_arrays_and_in_a_small_budget():
    assert not fit(WAVES, window=0).model_.front_end
    assert len(GeotinyClassifier("lda").fit(WAVES, LABELS).predict(WAVES)) == len(LABELS)
    small = fit(WAVES, flash=300).model_
    assert not small.front_end and "need a larger budget" in small.summary.notes[0]


@pytest.mark.parametrize(
    ("window", "function", "is_compiled"),
    [(None, "m_predict", False), (None, "m_predict_window", True), (16, "m_predict", True)],
)
def test_row_firmware_does_not_compile_against_a_chosen_window(
    window, function, is_compiled, tmp_path
):
    sources = generate_c_sources(fit(WAVES, window=window).model_, "m")
    sources["user.c"] = f'#include "m.h"\nint run(const float *row) {{ return {function}(row); }}\n'
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    process = subprocess.run(["cc", "-c", "m.c", "user.c"], cwd=tmp_path, capture_output=True)
    assert (process.returncode == 0) == is_compiled
    assert (b"reads_windows_not_single_rows" in process.stderr) != is_compiled
