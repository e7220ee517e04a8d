import numpy as np
import pandas as pd
import pytest

from geotiny.errors import GeotinyError
from geotiny.trainer.methods.lusi import LUSI, Mirror, Region

BOX = Region({"bmi": (30, None), "glucose": (140, 200)})


def make_patients():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"bmi": rng.normal(30, 5, 90), "glucose": rng.normal(140, 30, 90)})
    return X, (X.bmi / 5 + X.glucose / 30 + rng.normal(size=90) > 11).to_numpy()


def compute_squared_bmi(rows):
    return rows[:, 0] ** 2


@pytest.mark.parametrize(
    ("predicate", "phi"),
    [
        ("constant", lambda X, features: np.ones(len(X))),
        ("mean", lambda X, features: features[:, 1]),
        ("second-moment", lambda X, features: features[:, 0] * features[:, 1]),
        (compute_squared_bmi, lambda X, features: X.bmi**2),
        (BOX, lambda X, features: (X.bmi >= 30) & X.glucose.between(140, 200)),
        (Region({1: (None, 120)}), lambda X, features: X.glucose <= 120),
    ],
)
def test_invariant_holds_only_with_its_predicate(predicate, phi):
    X, y = make_patients()

    def compute_invariant_error(predicates):
        model = LUSI(predicates, gamma=1.0, rho=0.9, tolerance=0.01, centre=False).fit(X, y)
        values = np.asarray(phi(X, model.scaling_.transform(X.to_numpy())), float)
        return abs(values @ (model.predict_proba(X)[:, 1] - y)) / np.linalg.norm(values)

    assert (
        compute_invariant_error([predicate])
        <= 0.01 * np.sqrt(np.log(40) / 2) + 1e-6
        < compute_invariant_error([])
    )


def test_region_is_parsed_from_text():
    assert Region.parse("bmi=30:, glucose=140:200") == BOX
    inside = Region.parse("BMI=:-1.5,1=0:")(np.array([[-2, 0], [-1, 0], [np.nan, 0]]), ["bmi", "b"])
    assert inside.tolist() == [True, False, False]


@pytest.mark.parametrize("text", ["", "bmi", "bmi=30", "=1:2", "a=x:2", "a=1:2:3", "a=1:,a=:2"])
def test_malformed_region_is_refused(text):
    with pytest.raises(GeotinyError, match="COLUMN=LOW:HIGH"):
        Region.parse(text)


def test_reversed_range_is_refused():
    with pytest.raises(GeotinyError, match="'bmi' is empty"):
        Region.parse("bmi=40:30")


def test_mirror_measures_both_symmetries():
    images = np.array([[1, 0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0], [4, 4, 4, 4, 4, 4]], float)
    np.testing.assert_allclose(Mirror(2, 3)(images), [[1, -0.5], [-0.5, 1], [0, 0]])


@pytest.mark.parametrize(
    ("predicate", "message"),
    [
        ("median", "constant, mean, second-moment"),
        (Region({"age": (1, 2)}), "'age', which is not a column"),
        (Region({"bmi": (500, None)}), "is 0 on every row"),
        (Mirror(2, 2), "rows of 2 pixels"),
        (lambda rows: rows[0], "one finite number"),
        (lambda rows: rows * np.nan, "one finite number"),
    ],
)
def test_invalid_predicate_is_named(predicate, message):
    with pytest.raises(GeotinyError, match=message):
        LUSI([predicate]).fit(*make_patients())


@pytest.mark.parametrize("solver", ["fast", "cvxpy"])
def test_error_names_only_infeasible_predicates(solver):
    # A linear function through the centre cannot be large at both ends.
    X = np.linspace(-1, 1, 21)[:, None]

    def is_left(rows):
        return rows[:, 0] < -0.5

    def is_right(rows):
        return rows[:, 0] > 0.5

    model = LUSI(["constant", is_left, is_right], kernel="linear", tolerance=0.3, solver=solver)
    with pytest.raises(GeotinyError, match="predicates is_left and is_right contradict each other"):
        model.fit(X, abs(X[:, 0]) > 0.5)
