"""One conformance suite for every public estimator."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks
from synthetic_data import make_blobs, make_multilabel_data

import geotiny
from geotiny import GeotinyClassifier, GeotinyError
from geotiny.model import inference
from geotiny.targets.emulation import simulate
from geotiny.trainer.search.methods import METHODS, get_method_name, make_estimator

ESTIMATOR_NAMES = ["CDA", "GDA", "KernelCDA", "LSSVM", "LUGSI", "LUSI", "VSVM"]


def make_fast_estimator(name):
    """A fixed `width` avoids a hyperparameter search in every KernelCDA fit."""
    return geotiny.KernelCDA(width=0.5) if name == "KernelCDA" else getattr(geotiny, name)()


@parametrize_with_checks([*map(make_fast_estimator, ESTIMATOR_NAMES), GeotinyClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def labelled_frame():
    X, y = make_blobs(90)
    table = pd.DataFrame(X, columns=list("abcde"))
    table["mode"] = np.where(y == 0, "eco", "turbo")
    table.loc[3, "a"], table.loc[4, "mode"] = np.nan, None
    return table, pd.Series(np.array(["idle", "run", "walk"])[y])


@pytest.mark.parametrize("name", [*ESTIMATOR_NAMES, "GeotinyClassifier"])
def test_frames_string_labels_and_class_weights_survive_saving(name, labelled_frame, tmp_path):
    table, labels = labelled_frame
    weights = [{"idle": 2, "run": 1, "walk": 1}, "balanced"]
    search = GridSearchCV(
        make_fast_estimator(name), {"class_weight": weights}, cv=2, error_score="raise"
    )
    geotiny.save(search.fit(table, labels), tmp_path / "m.geotiny")
    loaded = geotiny.load(tmp_path / "m.geotiny")
    assert loaded.model_.columns[-1].categories == ("eco", "turbo")
    assert np.mean(loaded.predict(table[table.columns[::-1]]) == search.predict(table)) > 0.97
    assert loaded.score(table, labels) > 0.9


@pytest.mark.parametrize("problem_type", ["binary", "ovo", "ovr", "multilabel"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_lowers_and_runs_as_c(method, problem_type):
    X, y = (
        make_multilabel_data()
        if problem_type == "multilabel"
        else make_blobs(240, class_count=2 if problem_type == "binary" else 4)
    )
    estimator = (
        make_fast_estimator("KernelCDA") if method == "kernel-cda" else make_estimator(method)
    )
    estimator.set_params(coding="ovr" if problem_type == "ovr" else "ovo").fit(X[:120], y[:120])
    model = geotiny.integer_model(estimator)
    predictions = model.task.decode_predictions(inference.run_inference(model, X[120:]))
    assert get_method_name(estimator) == model.summary.method == method
    assert np.mean(predictions == estimator.predict(X[120:])) > 0.97
    assert np.mean(predictions == y[120:]) > 0.8
    assert simulate(model, X[120:]).mismatches == 0


def test_estimator_fitted_to_sparse_data_lowers():
    X, y = make_blobs()
    X[np.abs(X) < 1] = 0
    estimator = geotiny.CDA().fit(sparse.csr_array(X), y)
    model = geotiny.integer_model(estimator)
    assert np.mean(inference.run_inference(model, X).predictions == estimator.predict(X)) > 0.98


def test_loaded_model_reports_missing_columns(labelled_frame, tmp_path):
    table, labels = labelled_frame
    GeotinyClassifier("lda").fit(table, labels).save(tmp_path / "m.geotiny")
    with pytest.raises(GeotinyError, match="lacks the columns b"):
        geotiny.load(tmp_path / "m.geotiny").predict(table.drop(columns="b"))
