from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from geotiny import GeotinyClassifier, GeotinyDetector, GeotinyError, GeotinyRegressor
from geotiny.trainer.importing.rows import generate_similar_rows

X, NEW_ROWS = np.split(np.random.default_rng(0).normal(size=(1_030, 4)), [30])
WEIGHTS = np.array([1.0, -2.0, 0.5, 1.0])


def compute_probability(rows):
    return 1 / (1 + np.exp(-rows @ WEIGHTS))


def compute_probabilities(rows):
    return np.column_stack([1 - compute_probability(rows), compute_probability(rows)])


@pytest.mark.parametrize(
    "teacher",
    [
        SimpleNamespace(predict_proba=compute_probabilities),
        SimpleNamespace(predict=lambda rows: compute_probability(rows)[:, None]),
        SimpleNamespace(predict=lambda rows: np.where(rows @ WEIGHTS > 0, "yes", "no")),
    ],
    ids=["probabilities", "sigmoid network", "labels"],
)
def test_teacher_corrects_noisy_labels(teacher):
    y = np.where((X @ WEIGHTS > 0) ^ (np.arange(len(X)) % 4 == 0), "yes", "no")
    expected = np.where(NEW_ROWS @ WEIGHTS > 0, "yes", "no")
    student = GeotinyClassifier("lda", teacher=teacher).fit(X, y)
    assert student.score(NEW_ROWS, expected) > 0.93
    assert GeotinyClassifier("lda").fit(X, y).score(NEW_ROWS, expected) < 0.88
    summary = student.model_.summary
    assert (summary.rows, summary.assessment) == (30, None) and "teacher" in summary.notes[-1]


def test_regressor_needs_no_targets():
    teacher = SimpleNamespace(predict=lambda rows: rows @ WEIGHTS)
    student = GeotinyRegressor("lugsi", teacher=teacher).fit(X)
    assert student.score(NEW_ROWS, NEW_ROWS @ WEIGHTS) > 0.98


def test_unfitted_pipeline_gets_frames_with_text():
    frame = pd.DataFrame({"level": X[:, 0], "site": np.where(X[:, 1] > 0, "north", "south")})
    encoder = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    teacher = make_pipeline(encoder, LogisticRegression())
    student = GeotinyClassifier("lda", teacher=teacher).fit(frame, X[:, 1] > 0)
    assert student.score(frame, X[:, 1] > 0) == 1 and not hasattr(teacher, "classes_")


def test_detector_leaves_out_anomalies_of_teacher():
    rows = NEW_ROWS[:200] + 30 * (np.arange(200)[:, None] % 5 == 0)
    teacher = SimpleNamespace(predict=lambda rows: np.where(rows[:, 0] > 15, -1, 1))
    detector = GeotinyDetector(teacher=teacher, flash="2KB").fit(rows)
    assert np.mean(detector.predict(rows) == teacher.predict(rows)) > 0.95


def test_generated_rows_keep_codes_text_and_missing_values():
    frame = pd.DataFrame(
        {"level": X[:, 0], "code": 10 * (np.arange(30) % 3), "site": list("ab") * 15}
    )
    frame.loc[:9, "level"] = np.nan
    generated = generate_similar_rows(frame, np.arange(300) % 30, np.random.default_rng(0))
    assert generated.dtypes.equals(frame.dtypes)
    assert (set(generated.code), set(generated.site)) == ({0, 10, 20}, {"a", "b"})
    assert generated.level.nunique() > 100 and 0.2 < generated.level.isna().mean() < 0.5


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"method": LogisticRegression()}, "got LogisticRegression.* `teacher`"),
        ({"teacher": "forest"}, "predict or predict_proba; got 'forest'"),
        ({"teacher": LogisticRegression(), "window": 4}, "single rows"),
        ({"teacher": LogisticRegression(), "assess": True}, "cannot hold rows out"),
        ({"teacher": SimpleNamespace(predict=lambda rows: [7] * len(rows))}, "predicts 7"),
        ({"teacher": SimpleNamespace(predict=lambda rows: rows)}, "2 classes; got 4"),
    ],
)
def test_invalid_teacher_is_reported(parameters, message):
    with pytest.raises(GeotinyError, match=message):
        GeotinyClassifier(**parameters).fit(X, 1 * (X[:, 0] > 0))
