"""Which regressors the search evaluates, and in what order.

Linear models come first. Small networks then compare the preprocessing and the projection's width
cheaply, and the best are trained at the size of the budget, for as long as the work limit allows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from geotiny.model.tasks.regression import RegressionMetrics
from geotiny.trainer.budget import Budget
from geotiny.trainer.estimators.base import HeadsEstimator
from geotiny.trainer.estimators.heads import LinearHeads
from geotiny.trainer.search.cross_validation import CrossValidator
from geotiny.trainer.tasks.regression.candidates import (
    MAX_NETWORK_FEATURE_COUNT,
    MAX_NETWORK_ROW_COUNT,
    LinearCandidate,
    NetworkCandidate,
    find_largest,
)
from geotiny.trainer.tasks.regression.problem import Preprocessing, Problem
from geotiny.trainer.tasks.regression.teacher import Teacher
from geotiny.trainer.training_set import TrainingSet

# In the units of `estimate_work`, for 10,000 rows.
_SEARCH_WORK = 15.0
_FINAL_FIT_WORK = 6.0
_MAX_PROBE_CENTRE_COUNT = 24
_MIN_ROWS_PER_CENTRE = 6
_MIN_NETWORK_ROW_COUNT = 16
_TRIAL_ITERATION_COUNT = 6
_MAX_ITERATION_COUNT = 15
_INITIAL_WIDTH = 5
_OTHER_WIDTHS = (3, 8)
_HEAVY_TAIL_RATIO = 1.9  # of the RMSE to the MAE, which is 1.25 for normal errors


def search_regressors(
    data: TrainingSet, validator: CrossValidator, estimator: HeadsEstimator | None
) -> None:
    """Evaluate linear and learned-kernel models or, given an estimator, compressions of it."""
    teacher = None if estimator is None else Teacher(estimator)
    search = _Search(data, validator, teacher)
    search.evaluate_linear_models()
    is_linear = teacher and isinstance(teacher.fit(validator.folds[0].training).heads_, LinearHeads)
    if not is_linear and len(data) >= _MIN_NETWORK_ROW_COUNT:
        search.evaluate_networks()


class _Search:
    def __init__(self, data: TrainingSet, validator: CrossValidator, teacher: Teacher | None):
        self._data, self._validator, self._teacher = data, validator, teacher
        quantiser = Problem.from_data(data, Preprocessing(compand=True)).quantiser
        self._has_heavy_tails = bool(quantiser.knee.any())
        self._feature_count = min(quantiser.width, MAX_NETWORK_FEATURE_COUNT)
        self._row_count = teacher.count_rows(data) if teacher else len(data)
        # A small table is searched again for each of up to five held-out folds.
        scale = float(np.interp(len(data), [400, 1_600, 10_000, 30_000], [0.2, 0.6, 1, 2.5]))
        self._work_scale, self._remaining_work = scale, _SEARCH_WORK * scale
        initial = self._expand(self._build_probe(Preprocessing(), _INITIAL_WIDTH))
        fold_count = int(self._remaining_work / 6 / self._estimate_trial_work(initial))
        validator.folds = validator.folds[: max(fold_count, 1 + (len(data) < 1_000))]

    def evaluate_linear_models(self) -> None:
        validator, plain = self._validator, LinearCandidate(teacher=self._teacher)
        candidates = [plain, replace(plain, feature_count=max(self._feature_count // 2, 1))]
        candidates += [replace(plain, preprocessing=Preprocessing(True))] * self._has_heavy_tails
        if not validator.evaluate_candidates(candidates):
            smallest = replace(plain, feature_count=1).build_job(self._data, Budget())()
            assert smallest
            raise validator.budget.build_error(validator.budget.measure(smallest))
        if self._has_outliers():
            best = validator.rank_trials()[0].candidate
            assert isinstance(best, LinearCandidate)
            robust = replace(best.preprocessing, is_robust=True)
            validator.evaluate_candidates([replace(best, preprocessing=robust)])
        baselines = [trial.candidate for trial in validator.trials]
        validator.set_baselines(baselines, standard_error_margin=0.2)

    def evaluate_networks(self) -> None:
        options = [Preprocessing(), Preprocessing(compand=True)][: 1 + self._has_heavy_tails]
        if not self._evaluate([self._build_probe(option, _INITIAL_WIDTH) for option in options]):
            return
        best = self._rank_networks()[0]
        probes = [self._build_probe(best.preprocessing, width) for width in _OTHER_WIDTHS]
        if self._has_outliers():
            probes.append(replace(best, preprocessing=replace(best.preprocessing, is_robust=True)))
        if best.feature_count > 2 * best.width:
            probes.append(replace(best, feature_count=best.feature_count * 3 // 5))
        self._evaluate(probes)
        for candidates in self._generate_refinements():
            self._evaluate(candidates)

    def _generate_refinements(self) -> Iterator[list[NetworkCandidate]]:
        """Batches of two, so that two cores are busy with one fold."""
        first, *others = map(self._expand, self._rank_networks())
        yield [first, *others[:1]] if others else [first]
        best = self._rank_networks()[0]
        half = replace(best, centre_count=max(best.centre_count // 2, 1))
        yield [replace(best, regulariser=best.regulariser * 4), replace(half, regulariser=0.5)]
        best = self._rank_networks()[0]
        yield [replace(best, regulariser=best.regulariser / 4), *others[1:2]]

    def _evaluate(self, candidates: Sequence[NetworkCandidate]) -> bool:
        """Evaluate the new ones that the work limit allows. Return whether any fits the budget."""
        tried, accepted = [trial.candidate for trial in self._validator.trials], []
        for candidate in dict.fromkeys(candidates):
            work = self._estimate_trial_work(candidate) * len(self._validator.folds)
            is_affordable = work <= self._remaining_work or not self._rank_networks()
            if candidate.centre_count and candidate not in tried and is_affordable:
                accepted.append(candidate)
                self._remaining_work -= work
        return bool(self._validator.evaluate_candidates(accepted))

    def _rank_networks(self) -> list[NetworkCandidate]:
        candidates = (trial.candidate for trial in self._validator.rank_trials())
        return [candidate for candidate in candidates if isinstance(candidate, NetworkCandidate)]

    def _has_outliers(self) -> bool:
        metrics = self._validator.rank_trials()[0].metrics
        assert isinstance(metrics, RegressionMetrics)
        is_heavy_tailed = any(t.rmse > _HEAVY_TAIL_RATIO * t.mae for t in metrics.targets)
        return is_heavy_tailed and not self._teacher

    def _build_probe(self, preprocessing: Preprocessing, width: int) -> NetworkCandidate:
        """A small network, with fewer dimensions and features if the budget leaves few centres."""
        probe = NetworkCandidate(preprocessing, self._teacher, self._feature_count)
        probe = replace(probe, width=min(width, self._feature_count))
        while True:
            count = self._expand(probe).centre_count
            if count >= min(2 * probe.width, self._row_count // 20 + 1) or probe.feature_count == 1:
                break
            is_wide = probe.feature_count > 3 * probe.width or probe.width == 1
            field = "feature_count" if is_wide else "width"
            probe = replace(probe, **{field: getattr(probe, field) * 2 // 3})
        return self._size(probe, min(count, _MAX_PROBE_CENTRE_COUNT))

    def _expand(self, candidate: NetworkCandidate) -> NetworkCandidate:
        """The candidate with the most centres that the budget, the rows and the work allow."""
        count = find_largest(
            lambda count: self._is_affordable(
                replace(candidate, centre_count=count), _TRIAL_ITERATION_COUNT
            ),
            self._row_count // _MIN_ROWS_PER_CENTRE,
        )
        candidate = replace(candidate, centre_count=max(count, 1))
        count = candidate.count_affordable_centres(self._data, self._validator.budget)
        return self._size(candidate, count)

    def _size(self, candidate: NetworkCandidate, centre_count: int) -> NetworkCandidate:
        sized = replace(candidate, centre_count=centre_count)
        final_count = find_largest(lambda n: self._is_affordable(sized, n), _MAX_ITERATION_COUNT)
        counts = (_TRIAL_ITERATION_COUNT, max(final_count, _TRIAL_ITERATION_COUNT))
        return replace(sized, iteration_counts=counts)

    def _is_affordable(self, candidate: NetworkCandidate, iteration_count: int) -> bool:
        row_count = min(1.25 * self._row_count, MAX_NETWORK_ROW_COUNT)  # with the held-out rows
        work = candidate.estimate_work(row_count, self._data.y.shape[1], iteration_count)
        return work <= _FINAL_FIT_WORK * self._work_scale

    def _estimate_trial_work(self, candidate: NetworkCandidate) -> float:
        row_count = min(0.8 * self._row_count, MAX_NETWORK_ROW_COUNT)
        return candidate.estimate_work(row_count, self._data.y.shape[1], _TRIAL_ITERATION_COUNT)
