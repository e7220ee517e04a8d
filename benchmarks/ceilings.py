"""Models without a limit on size, as the accuracy to aim for. Validation rows tune them."""

import numpy as np
from lightgbm import LGBMClassifier, early_stopping
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.svm import SVC

from benchmarks.peers import Split, scale_split

_MAX_TUNING_ROW_COUNT = 3_000


def measure_lightgbm(split: Split) -> float:
    """Early stopping sets the number of trees, which are then grown on all training rows."""
    settings = {"learning_rate": 0.08, "min_child_weight": 0.1, "reg_lambda": 0.5}
    column_fraction = 0.7 if split.X_train.shape[1] > 4 else 1  # a tree needs several columns
    settings |= {"colsample_bytree": column_fraction, "n_jobs": 1, "verbose": -1}
    X, X_validation, y, y_validation = train_test_split(
        split.X_train, split.y_train, test_size=0.2, random_state=0, stratify=split.y_train
    )
    tuned = LGBMClassifier(n_estimators=1_000, **settings).fit(
        X, y, eval_set=[(X_validation, y_validation)], callbacks=[early_stopping(30, verbose=False)]
    )
    model = LGBMClassifier(n_estimators=tuned.best_iteration_, **settings)
    return float(model.fit(split.X_train, split.y_train).score(split.X_test, split.y_test))


def measure_svc(split: Split) -> float:
    split = scale_split(split)
    rows = np.random.default_rng(0).permutation(len(split.y_train))[:_MAX_TUNING_ROW_COUNT]
    widths = np.array([0.1, 0.3, 1, 3, 10]) / split.X_train.shape[1]
    search = GridSearchCV(SVC(), {"C": [0.3, 3, 30], "gamma": widths}, cv=KFold(3), refit=False)
    model = SVC(**search.fit(split.X_train[rows], split.y_train[rows]).best_params_)
    return float(model.fit(split.X_train, split.y_train).score(split.X_test, split.y_test))
