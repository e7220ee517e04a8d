"""The methods that `auto` tries, with their hyperparameters."""

from functools import partial

import numpy as np

from geotiny.trainer.estimators.base import HeadsClassifier
from geotiny.trainer.methods.lusi import LSSVM
from geotiny.trainer.screening import ScreeningResult, screen
from geotiny.trainer.search.candidates import Candidate, QuantisedCandidate, make_constant_factory
from geotiny.trainer.search.methods import make_estimator
from geotiny.trainer.tasks.classification.candidates import PrunedCandidate
from geotiny.trainer.training_set import TrainingSet

_MAX_PAIR_COUNT = 1_000
_MAX_GROUP_FRACTION = 0.9
_MAX_KERNEL_CANDIDATE_ROW_COUNT = 500
_RIDGE_PER_COLUMN = 0.3


def build_linear_candidates(data: TrainingSet, flash: int) -> list[Candidate]:
    """With one head a pair of classes if those fit in `flash`, else one a class, else none."""
    class_count, head_bytes = len(data.classes), data.X.shape[1] + 4
    if (class_count - 1) * head_bytes > flash:
        return []
    pair_count = class_count * (class_count - 1) // 2
    do_pairs_fit = pair_count <= _MAX_PAIR_COUNT and pair_count * head_bytes <= flash
    parameters = {
        "coding": "ovo" if do_pairs_fit else "ovr",
        "categorical": data.categorical,
        "random_state": data.seed,
    }
    return [
        QuantisedCandidate(
            name,
            make_constant_factory(make_estimator(name).set_params(**parameters)),
            is_optional=True,
        )
        for name in ("cda", "lda", "lugsi")
    ]


def build_ridge_candidate() -> Candidate:
    """One head a class, with a fixed regulariser: selected columns would bias a tuned one."""
    return QuantisedCandidate("linear lssvm", _make_ridge)


def _make_ridge(data: TrainingSet) -> HeadsClassifier:
    return LSSVM(
        "linear",
        regulariser=_RIDGE_PER_COLUMN * data.X.shape[1],
        coding="ovr",
        scale="standard",
        class_weight=_get_class_weights(data),
    )


def _get_class_weights(data: TrainingSet) -> str | dict[int, float]:
    assert data.class_weights is not None
    return "balanced" if data.is_multilabel else dict(enumerate(data.class_weights))


class LeastSquaresScreening:
    """The best kernel family and the best linear family, by screening.

    Screening weights the features with the labels, which biases any score from the same rows. Each
    training set therefore gets its own weights and hyperparameters.
    """

    def __init__(self, data: TrainingSet) -> None:
        self._data, self._families = data, list[str]()
        self._results: dict[TrainingSet, list[ScreeningResult]] = {}
        self.is_linear_best = _is_linear(self._screen(data)[0])
        self._families = list({self._get_best(flag, data).family for flag in (False, True)})
        self.kernel_candidate = PrunedCandidate("lssvm", partial(self._make_estimator, False))
        self.linear_candidate = QuantisedCandidate(
            "linear lssvm", partial(self._make_estimator, True)
        )

    def _screen(self, data: TrainingSet) -> list[ScreeningResult]:
        if data not in self._results:
            # A few copies hardly bias leave-one-out, which is cheaper and allows more families.
            groups = data.groups
            if groups is not None and len(np.unique(groups)) > _MAX_GROUP_FRACTION * len(data):
                groups = None
            self._results[data] = screen(
                data.X, data.y, data.categorical, groups, data.seed, self._families
            )
        return self._results[data]

    def _get_best(self, is_linear: bool, data: TrainingSet) -> ScreeningResult:
        return next(result for result in self._screen(data) if _is_linear(result) == is_linear)

    def _make_estimator(self, is_linear: bool, data: TrainingSet) -> HeadsClassifier:
        estimator = self._get_best(is_linear, data).estimator
        return estimator.set_params(class_weight=_get_class_weights(data))

    def build_kernel_candidates(self) -> list[Candidate]:
        """The other kernel methods, on the same features and, where possible, the same kernel."""
        if len(self._data) > _MAX_KERNEL_CANDIDATE_ROW_COUNT:
            return []
        return [
            PrunedCandidate("lusi+", self._make_lusi),
            PrunedCandidate("kernel-cda", self._make_kernel_cda),
        ]

    def _make_lusi(self, data: TrainingSet) -> HeadsClassifier:
        screened = self._make_estimator(False, data).get_params()
        names = ("scale", "kernel", "gamma", "coding", "class_weight")
        return make_estimator("lusi+").set_params(
            random_state=data.seed,
            rho=screened["regulariser"] / (1 + screened["regulariser"]),
            **{name: screened[name] for name in names},
        )

    def _make_kernel_cda(self, data: TrainingSet) -> HeadsClassifier:
        scale = self._make_estimator(False, data).scale
        return make_estimator("kernel-cda").set_params(
            scale=scale, random_state=data.seed, width=0.3, coding="ovr"
        )


def _is_linear(result: ScreeningResult) -> bool:
    return result.family.startswith("linear")
