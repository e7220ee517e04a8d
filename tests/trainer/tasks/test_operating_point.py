import numpy as np
import pytest

from geotiny import GeotinyClassifier, GeotinyError
from geotiny.report.page import render_page


def make_faults(row_count, seed):
    """Mostly "ok" rows, which overlap two faults. "ok" sorts between them."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, row_count, p=[0.1, 0.8, 0.1])
    X = rng.normal(size=(row_count, 4)) + 2.5 * np.eye(4)[[0, 3, 1]][codes] * (codes != 1)[:, None]
    return X, np.array(["leak", "ok", "wear"])[codes]


@pytest.mark.parametrize(
    ("method", "rate"),
    [("cda", 0.02), ("lda", 0.1), ("dct-lugsi", 0.05)],
)
def test_new_normal_rows_raise_alarms_at_the_requested_rate(method, rate):
    classifier = GeotinyClassifier(method, normal="ok", false_alarm_rate=rate).fit(
        *make_faults(2000, seed=0)
    )
    X, y = make_faults(20_000, seed=1)
    is_alarm = classifier.predict(X) != "ok"
    assert rate / 1.6 < is_alarm[y == "ok"].mean() < 1.6 * rate
    assert is_alarm[y != "ok"].mean() > 0.45


def test_the_summary_and_the_report_show_the_operating_point():
    classifier = GeotinyClassifier("lda", normal="ok", false_alarm_rate=0.05, assess=True)
    model = classifier.fit(*make_faults(2000, seed=0)).model_
    metrics = model.summary.assessment
    normal_counts = metrics.confusion[1]
    assert metrics.false_alarm_rate == pytest.approx(1 - normal_counts[1] / sum(normal_counts))
    assert metrics.curves.operating_point[:2] == (metrics.false_alarm_rate, metrics.recall)
    page = render_page(model, "faults", metrics)
    assert "ROC curve" in page and "Precision-recall curve" in page


def test_too_few_normal_rows_name_the_rate_that_they_support():
    X, y = make_faults(60, seed=0)
    notes = GeotinyClassifier("lda", normal="ok").fit(X, y).model_.summary.notes
    assert f"about {1 / (np.sum(y == 'ok') + 1):.2g}, not 0.01" in notes[0]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"false_alarm_rate": 0.1}, "one of leak, ok, wear; got None"),
        ({"normal": "fine"}, "got 'fine'"),
        ({"normal": "ok", "false_alarm_rate": 1.0}, "below 1; got 1.0"),
    ],
)
def test_invalid_options_are_named(parameters, message):
    with pytest.raises(GeotinyError, match=message):
        GeotinyClassifier("lda", **parameters).fit(*make_faults(60, seed=0))


def test_sample_weights_move_the_boundary():
    X, y = make_faults(600, seed=0)
    classifier = GeotinyClassifier("lssvm", class_weight=None)
    unweighted = np.mean(classifier.fit(X, y).predict(X) == "leak")
    weights = np.where(y == "leak", 8.5, 1)
    assert (
        np.mean(classifier.fit(X, y, sample_weight=weights).predict(X) == "leak") > 1.3 * unweighted
    )
