"""The result of `lightgbm.train`, with the interface of LightGBM's scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator


class Booster(BaseEstimator):
    def __init__(self, booster: Any) -> None:
        self.booster = self.booster_ = booster
        if booster.params.get("objective") in ("binary", "multiclass", "multiclassova"):
            self.classes_ = np.arange(max(2, booster.num_model_per_iteration()))

    def fit(self, X: Any, y: Any) -> Self:
        return self

    def predict(self, X: Any, raw_score: bool = False) -> np.ndarray:
        values = self.booster_.predict(X, raw_score=raw_score)
        if raw_score or not hasattr(self, "classes_"):
            return values
        return values.argmax(axis=1) if values.ndim == 2 else (values > 0.5).astype(int)


def wrap_booster(model: Any) -> Any:
    """Return any other model unchanged."""
    return Booster(model) if hasattr(model, "num_model_per_iteration") else model
