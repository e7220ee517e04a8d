"""How much each class counts."""

from typing import Any

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.trainer.estimators.base import HeadsClassifier
from geotiny.trainer.estimators.validation import compute_class_weights
from geotiny.trainer.search.methods import METHODS, get_method_name
from geotiny.trainer.training_set import TrainingSet

_MAX_FULLY_BALANCED_ROW_COUNT = 1_500


def compute_search_weights(class_weight: Any, data: TrainingSet) -> np.ndarray:
    """One weight a class, for ranking candidates and for distillation."""
    if not isinstance(class_weight, dict) and class_weight not in ("auto", "balanced", None):
        raise GeotinyError(
            f"`class_weight` must be auto, balanced, none or a dict; got {class_weight!r}."
        )
    is_auto = class_weight == "auto"
    weights = _weigh_classes("balanced" if is_auto else class_weight, data)
    if weights is None or data.is_multilabel:
        return np.ones(len(data.classes))
    # With more rows a rare class needs less help, and full balance costs much accuracy.
    exponent = np.clip(_MAX_FULLY_BALANCED_ROW_COUNT / len(data), 0.25, 1)
    return weights**exponent if is_auto else weights


def apply_class_weight(estimator: HeadsClassifier, class_weight: Any, data: TrainingSet) -> None:
    """Set a named method's weights, keyed by class index."""
    if class_weight != "auto":
        estimator.set_params(class_weight=class_weight)
    if data.is_multilabel:
        return
    if isinstance(estimator.class_weight, dict):
        weights = np.asarray(_weigh_classes(estimator.class_weight, data))
        estimator.set_params(class_weight=dict(enumerate(weights)))
    elif class_weight == "auto" and _is_biased_to_majority(estimator):
        estimator.set_params(class_weight=dict(enumerate(compute_search_weights("auto", data))))


def _weigh_classes(class_weight: Any, data: TrainingSet) -> np.ndarray | None:
    return compute_class_weights(class_weight, np.array(data.classes), data.y)


def _is_biased_to_majority(estimator: HeadsClassifier) -> bool:
    """The OOP already balances the classes, and a threshold or weights are the user's choice."""
    parameters, method = estimator.get_params(), METHODS.get(get_method_name(estimator))
    has_oop = method is not None and method.package == "cda"
    is_default = parameters["class_weight"] is None and parameters.get("threshold", 0.5) == 0.5
    return is_default and not has_oop
