"""Foreign models, compared with their integer models on rows that neither has seen."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import geotiny
from geotiny import GeotinyError
from geotiny.model.inference import run_inference
from geotiny.targets.emulation import simulate
from geotiny.trainer.importing.rows import encode_rows

TRAINING_ROW_COUNT, ROW_COUNT = 200, 1_500
RNG = np.random.default_rng(0)
X, CLASSES = make_classification(ROW_COUNT, 6, n_informative=4, n_classes=3, random_state=0)
VALUES = 1_000 + 40 * np.sin(X[:, 0]) + 9 * X[:, 1]
X = X * np.geomspace(0.1, 1_000, 6) + np.linspace(-50, 300, 6)
GRID = X.round(1)  # many values equal a threshold
FRAME = pd.DataFrame(X[:, :3], columns=list("abc")).assign(
    site=np.array(list("vwxyz"))[CLASSES + RNG.integers(3, size=ROW_COUNT)],
    code=10 * (CLASSES + RNG.integers(4, size=ROW_COUNT)),
)
FRAME.loc[::7, "b"] = FRAME.loc[::11, "site"] = np.nan
FRAME.loc[TRAINING_ROW_COUNT::13, "site"] = "unseen"
CATEGORICAL_FRAME = FRAME.astype({"site": "category"})
LIGHTGBM_OPTIONS = {"n_estimators": 6, "verbose": -1, "n_jobs": 1, "min_data_per_group": 5}


def make_encoder(encoder=None):
    encoder = encoder or OneHotEncoder(handle_unknown="ignore")
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), list("abc")),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), encoder), ["site", "code"]),
    )


def make_forest(**parameters):
    return ensemble.RandomForestClassifier(7, random_state=0, **parameters)


CASES = {
    "logistic": ([make_encoder(), linear_model.LogisticRegression()], FRAME, CLASSES.astype(str)),
    "selection": (
        [preprocessing.MinMaxScaler(), SelectKBest(k=3), svm.LinearSVC()], X, CLASSES == 1,
    ),
    "union": (
        [make_union(PCA(2, whiten=True), StandardScaler()), linear_model.Ridge()],
        X, np.column_stack([VALUES, CLASSES]),
    ),
    "linear svc": ([StandardScaler(), svm.SVC(kernel="linear")], X, CLASSES),
    "svc": ([preprocessing.RobustScaler(), svm.SVC()], X, CLASSES),
    "encoded svc": ([make_encoder(), svm.SVC()], FRAME, CLASSES == 1),
    "projected svr": ([StandardScaler(), PCA(3), svm.SVR(C=30)], X, VALUES),
    "tree": ([StandardScaler(), tree.DecisionTreeClassifier(random_state=0)], GRID, CLASSES),
    "negated tree": (
        [preprocessing.FunctionTransformer(np.negative), tree.DecisionTreeRegressor()],
        GRID, VALUES,
    ),
    "forest": ([make_encoder(), make_forest()], FRAME, CLASSES),
    "impure forest": ([make_forest(max_depth=3)], FRAME[list("abc")], CLASSES),
    "binary forest": (
        [SimpleImputer(add_indicator=True), make_forest(max_depth=4)], FRAME[["b"]], CLASSES == 1,
    ),
    "ordinal forest": (
        [make_encoder(OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
         make_forest()],
        FRAME, CLASSES,
    ),
    "extra trees": (
        [ensemble.ExtraTreesRegressor(3, max_depth=4, random_state=0)],
        X, np.column_stack([VALUES, CLASSES]),
    ),
    "boosting": ([ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0)], X, CLASSES),
    "histogram": ([ensemble.HistGradientBoostingRegressor(max_iter=5)], CATEGORICAL_FRAME, CLASSES),
    "lightgbm": ([lightgbm.LGBMClassifier(**LIGHTGBM_OPTIONS)], CATEGORICAL_FRAME, CLASSES),
    "lightgbm values": ([lightgbm.LGBMRegressor(**LIGHTGBM_OPTIONS)], GRID, VALUES),
    "cda": ([make_encoder(), geotiny.CDA()], FRAME, CLASSES),
    "integer model": ([StandardScaler(), PCA(4), geotiny.GeotinyClassifier("lda")], X, CLASSES),
    "integer tree": ([StandardScaler(), geotiny.GeotinyClassifier("tree")], X, CLASSES),
}  # fmt: skip


def fit_case(name):
    steps, rows, y = CASES[name]
    original = make_pipeline(*steps) if len(steps) > 1 else steps[0]
    original.fit(rows[:TRAINING_ROW_COUNT], y[:TRAINING_ROW_COUNT])
    return original, rows[:TRAINING_ROW_COUNT], rows[TRAINING_ROW_COUNT:]


def predict(model, rows):
    return model.task.decode_predictions(run_inference(model, encode_rows(rows, model.columns)))


@pytest.mark.parametrize("name", CASES)
def test_integer_model_agrees_on_new_rows(name):
    original, rows, new_rows = fit_case(name)
    model = geotiny.integer_model(original, X=rows)
    actual, expected = predict(model, new_rows), original.predict(new_rows)
    if model.task.name == "regression":
        assert np.mean(np.abs(actual - expected) <= 0.01 * expected.std(axis=0)) >= 0.995
    else:
        assert np.mean(actual == expected) >= 0.995


@pytest.mark.parametrize(("name", "tolerance"), [("logistic", 0.005), ("lightgbm", 0.01)])
def test_saved_model_takes_frames_and_keeps_probabilities(name, tolerance, tmp_path):
    original, rows, new_rows = fit_case(name)
    geotiny.save(original, tmp_path / "m.geotiny", X=rows)
    loaded = geotiny.load(tmp_path / "m.geotiny")
    errors = np.abs(loaded.predict_proba(new_rows) - original.predict_proba(new_rows))
    assert np.quantile(errors, 0.99) < tolerance
    assert loaded.model_.columns[3].categories[-5:] == tuple("vwxyz")
    assert "agrees with the original on" in loaded.model_.summary.notes[0]


@pytest.mark.parametrize("name", ["encoded svc", "forest"])
def test_exported_c_equals_host(name, tmp_path):
    original, rows, new_rows = fit_case(name)
    assert (geotiny.export(original, "c", path=tmp_path, X=rows) / "model.c").exists()
    model = geotiny.integer_model(original, X=rows)
    assert simulate(model, encode_rows(new_rows[:100], model.columns)).mismatches == 0


def test_grid_search_and_lightgbm_booster_are_unwrapped():
    search = GridSearchCV(make_forest(), {"max_depth": [2]}, cv=2).fit(X[:100], CLASSES[:100])
    assert np.mean(predict(geotiny.integer_model(search, X[:100]), X) == search.predict(X)) > 0.995
    options = {"objective": "binary", "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(options, lightgbm.Dataset(X[:200], CLASSES[:200] == 1), 5)
    predictions = predict(geotiny.integer_model(booster, X[:200]), X)
    assert np.mean(predictions == (booster.predict(X) > 0.5)) > 0.995


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (
            [make_column_transformer((preprocessing.PolynomialFeatures(), [0])), svm.SVC()],
            "step 'polynomialfeatures', PolynomialFeatures is not supported",
        ),
        ([preprocessing.FunctionTransformer(np.abs), svm.SVC()], "only if it scales"),
        ([MLPClassifier(max_iter=1)], "MLPClassifier is not supported.* `teacher=`"),
        ([svm.SVC(kernel="poly")], "got 'poly'"),
        ([PCA(2), make_forest()], "a tree cannot follow .* PCA"),
        ([StandardScaler(), linear_model.PoissonRegressor()], r"on \d+\.\d\d% of the 100 rows"),
    ],
)
def test_unsupported_model_is_refused_with_cause(steps, message):
    with pytest.raises(GeotinyError, match=message):
        geotiny.integer_model(make_pipeline(*steps).fit(X[:100], CLASSES[:100]), X=X[:100])


def test_oversized_forest_is_refused():
    forest = ensemble.ExtraTreesRegressor(20, random_state=0).fit(X, VALUES)
    with pytest.raises(GeotinyError, match=r"nodes, over the limit of 43,000"):
        geotiny.integer_model(forest, X=X)


def test_invalid_arguments_are_reported():
    forest = make_forest().fit(X[:50], CLASSES[:50])
    for source, rows, message in (
        (forest, None, "without `X`"),
        (forest, X[:, :2], "has 2 features"),
        (forest, X[0], r"shape \(rows, columns\)"),
        (make_forest(), X, "not fitted"),
        (linear_model.RidgeClassifier().fit(X, np.eye(3)[CLASSES]), X, "several outputs"),
        ("forest", X, "not an estimator"),
    ):
        with pytest.raises(GeotinyError, match=message):
            geotiny.integer_model(source, X=rows)
