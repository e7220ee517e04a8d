import re

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from joblib import parallel_config
from synthetic_data import make_blobs, make_multilabel_data, make_rings
from toolchains import requires

from geotiny import GeotinyClassifier, GeotinyError
from geotiny.model import Column
from geotiny.model.file import compute_fingerprint
from geotiny.model.footprint import estimate_footprint
from geotiny.model.stages.dense import Dense
from geotiny.targets.emulation import simulate
from geotiny.trainer.budget import parse_size
from geotiny.trainer.splitting.folds import split_folds
from geotiny.trainer.training_set import TrainingSet


def test_auto_selects_nonlinear_or_linear_model_to_suit_the_data():
    X, y = make_rings(600)
    nonlinear = GeotinyClassifier().fit(X[:300], y[:300])
    assert nonlinear.score(X[300:], y[300:]) > 0.95
    assert sum(candidate.chosen for candidate in nonlinear.model_.summary.contenders) == 1
    linear = GeotinyClassifier().fit(*make_blobs(separation=6))
    assert linear.model_.find_stage(Dense)


def test_held_out_score_is_unbiased_on_noise():
    scores = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(80, 40)), np.arange(80) % 2
        scores.append(GeotinyClassifier(assess=True).fit(X, y).model_.summary.assessment.accuracy)
    assert np.mean(scores) < 0.6


def test_groups_prevent_leakage_of_near_duplicates():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(200) % 40)  # adjacent duplicates would be split by time
    X, y = rng.normal(size=(40, 6))[groups] + rng.normal(0, 0.01, (200, 6)), groups % 2
    classifier = GeotinyClassifier("lssvm", assess=True)
    assert classifier.fit(X, y).model_.summary.assessment.accuracy > 0.95
    assert classifier.fit(X, y, groups).model_.summary.assessment.accuracy < 0.75


def test_one_group_per_class_is_scored_on_contiguous_rows_with_a_note():
    X, y = make_blobs()
    summary = GeotinyClassifier(assess=True).fit(X, y, groups=y).model_.summary
    assert summary.assessment.protocol == "150 held-out rows in stretches"
    assert "Each class has only one group" in summary.notes[0]


@pytest.mark.parametrize("seed", range(10))
def test_every_fold_trains_on_every_class_and_splits_no_group(seed):
    rng = np.random.default_rng(seed)
    y = np.append(rng.choice(4, 60, p=[0.6, 0.3, 0.07, 0.03]), np.arange(5))
    groups = rng.integers(0, 25, len(y))
    data = TrainingSet(y[:, None], y, (Column("x"),), groups, classes=tuple(range(5)))
    folds = split_folds(data, 1000, seed)
    assert folds
    for fold in folds:
        assert set(fold.training.y) == set(range(5))
        assert not set(fold.training.groups) & set(fold.test.groups)


@pytest.mark.parametrize("rows", [[0, 1], [0, 1, 2, 3, 4, 6, 7, 9, 10]])
def test_class_with_one_row_trains(rows):
    X, y = make_blobs(separation=6)
    classifier = GeotinyClassifier(assess=True).fit(X[rows], y[rows])
    assert classifier.score(X[rows], y[rows]) == 1
    assert "too few" in classifier.model_.summary.notes[-1]


@pytest.mark.parametrize("method", ["auto", "cda", "lusi", "dct-lugsi"])
def test_infeasible_budget_error_names_a_feasible_budget(method):
    X, y = make_blobs(90)
    with pytest.raises(GeotinyError, match="no model fits in 60 bytes of flash") as error:
        GeotinyClassifier(method, flash=60).fit(X, y)
    min_flash = int(re.search(r"`flash=(\d+)`", str(error.value))[1])
    assert (
        estimate_footprint(GeotinyClassifier(method, flash=min_flash).fit(X, y).model_).flash
        <= min_flash
    )


def test_ram_budget_reduces_feature_count():
    X, y = make_blobs(120, feature_count=150)
    model = GeotinyClassifier("lda", ram=240, target="pico").fit(X, y).model_
    assert estimate_footprint(model).ram <= 240
    assert 10 < model.input_quantiser.width < 150


@pytest.mark.parametrize(
    ("target", "core", "flash"),
    [
        pytest.param("pico", "cortex-m0", 900, marks=requires("arm-none-eabi-gcc")),
        pytest.param("uno", "avr", 2048, marks=requires("avr-gcc", "simavr")),
    ],
)
def test_compressed_kernel_model_links_within_budget_and_is_calibrated(target, core, flash):
    X, y = make_rings(1500)
    y = np.where(np.random.default_rng(1).random(1500) < 0.1, (y + 1) % 3, y)
    classifier = GeotinyClassifier("lssvm", flash=flash, target=target).fit(X[:500], y[:500])
    result = simulate(classifier.model_, X[500:600], core)
    assert (result.mismatches, result.flash_bytes <= flash) == (0, True)
    accuracy = classifier.score(X[500:], y[500:])
    assert accuracy > 0.8
    assert abs(classifier.predict_proba(X[500:]).max(axis=1).mean() - accuracy) < 0.08


def test_multilabel_search():
    X, y = make_multilabel_data(400)
    classifier = GeotinyClassifier().fit(X[:200], y[:200])
    assert np.mean(classifier.predict(X[200:]) == y[200:]) > 0.92


@pytest.mark.parametrize("method", ["auto", "cda"])
def test_dask_cluster_gives_the_same_model(method):
    X, y = make_rings(60)
    classifier = GeotinyClassifier(method, flash=800, target="pico", n_jobs=-1)
    local_fingerprint = compute_fingerprint(classifier.fit(X, y).model_)
    cluster = LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster), parallel_config(backend="dask"), get_task_stream() as stream:
        assert compute_fingerprint(classifier.fit(X, y).model_) == local_fingerprint
    assert stream.data


@pytest.mark.parametrize(
    ("text", "size"), [("2KB", 2048), ("1.5 k", 1536), (900, 900), ("1MiB", 2**20), ("None", None)]
)
def test_parse_size(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["-1", "two", "", "2 GB"])
def test_parse_size_rejects_invalid_text(text):
    with pytest.raises(GeotinyError, match="not a size"):
        parse_size(text)


def test_many_collinear_classes_are_not_masked():
    y = np.arange(120) % 30
    X = np.random.default_rng(0).normal(0, 0.3, (120, 2)) + y[:, None]
    assert (
        GeotinyClassifier(flash="1KB", target="pico").fit(X[:90], y[:90]).score(X[90:], y[90:])
        > 0.7
    )


def test_values_beyond_float32_are_rejected():
    X, y = make_blobs()
    with pytest.raises(GeotinyError, match="too large"):
        GeotinyClassifier().fit(X.astype(float) * 1e200, y)
