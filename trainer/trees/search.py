"""Which trees the search evaluates: cheap probes first, and more only if those are competitive."""

from dataclasses import replace

import numpy as np

from geotiny.trainer.budget import Budget
from geotiny.trainer.search.candidates import Candidate
from geotiny.trainer.search.cross_validation import CrossValidator, Trial
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.trees.candidates import BoostedCandidate, TreeCandidate

_MAX_BOOSTED_HEAD_COUNT = 12  # in `auto`; each leaf serves only one
_MAX_FEATURE_COUNT = 200  # in `auto`; wider data is pixels or spectra, which suit projections
_MAX_PROBE_SPLIT_COUNT = 150
_MAX_SPLIT_COUNT = 2_400
_WORK_RANGE = (250, 4_000)  # boosted splits, over all trials and folds
_PROBE_MARGIN = 0.02  # the score that a larger ensemble may gain on the probe


class TreeSearch:
    def __init__(self, data: TrainingSet, validator: CrossValidator) -> None:
        self._data, self._validator = data, validator
        self._head_count = data.y.shape[1] if data.class_indices is None else len(data.classes)
        split_count = int(np.clip(len(data) / 12, 12, _MAX_PROBE_SPLIT_COUNT))
        self._probe = BoostedCandidate(split_count, int(np.clip(split_count / 8, 4, 16)))
        self._tried: set[Candidate] = set()
        self._remaining_work = float(np.clip(2 * len(data), *_WORK_RANGE))

    def search_method(self, method: str) -> None:
        """Only "tree" or only "boosted-trees"."""
        self._remaining_work = 3 * max(self._remaining_work, 1_000)
        if method == "tree":
            self._search_single_trees()
        else:
            self._evaluate(self._probe)
            self._refine_boosted_trees()
        self.require_trial(method)

    def require_trial(self, method: str) -> None:
        """If nothing fits so far, try a single split, or raise the budget that it needs."""
        validator, data = self._validator, self._data
        is_single = method == "tree" and data.class_indices is not None
        stump = TreeCandidate(0, 2) if is_single else BoostedCandidate(1, 2 * (method != "tree"))
        if not (validator.trials or validator.evaluate_candidates([stump])):
            training_sets = (data, *(fold.training for fold in validator.folds))
            models = filter(None, (stump.fit(rows, Budget()) for rows in training_sets))
            raise validator.budget.build_error(validator.budget.measure_largest(models))

    def probe(self) -> None:
        if self._data.X.shape[1] > _MAX_FEATURE_COUNT:
            return
        if self._data.class_indices is not None:
            self._evaluate(TreeCandidate(2.5))
        is_solved = self._data.classes and self._validator.has_unbeatable_trial
        if self._head_count <= _MAX_BOOSTED_HEAD_COUNT and not is_solved:
            self._evaluate(self._probe)

    def refine(self) -> None:
        """Call it after `probe`, once the other methods have been evaluated."""
        if self._is_competitive("tree", 0):
            self._search_single_trees()
        if self._is_competitive("boosted-trees", _PROBE_MARGIN * (1 if self._data.classes else 3)):
            self._refine_boosted_trees()

    def _search_single_trees(self) -> None:
        if self._data.class_indices is not None:
            self._evaluate(*map(TreeCandidate, (0.7, 1.3, 2.5, 5)))
        else:
            counts = (len(self._data) // divisor for divisor in (8, 24, 72))
            self._evaluate(*(BoostedCandidate(int(np.clip(n, 1, 600))) for n in counts))

    def _refine_boosted_trees(self) -> None:
        """Change the size by factors of 3 while that helps, then the size of each tree."""
        best, max_count = None, min(len(self._data), _MAX_SPLIT_COUNT)
        while (trial := self._find_best("boosted-trees")) and trial.candidate != best:
            assert isinstance(trial.candidate, BoostedCandidate)
            best = trial.candidate
            counts = (min(best.split_count * 3, max_count), max(best.split_count // 3, 8))
            self._evaluate(*(replace(best, split_count=count) for count in counts))
            if not self._is_competitive("boosted-trees", _PROBE_MARGIN / 2):
                return
        if best and best.leaf_count and self._is_competitive("boosted-trees", 0):
            counts = (max(2, best.leaf_count // 3), 2 * best.leaf_count)
            self._evaluate(*(replace(best, leaf_count=count) for count in counts))

    def _evaluate(self, *candidates: Candidate) -> None:
        accepted = []
        for candidate in map(self._fit_to_budget, candidates):
            work = getattr(candidate, "split_count", 0) * len(self._validator.folds)
            if candidate not in self._tried and work <= self._remaining_work:
                self._tried.add(candidate)
                self._remaining_work -= work
                accepted.append(candidate)
        self._validator.evaluate_candidates(accepted)

    def _fit_to_budget(self, candidate: Candidate) -> Candidate:
        if not isinstance(candidate, BoostedCandidate):
            return candidate
        count = candidate.count_affordable_splits(self._data, self._validator.budget)
        return replace(candidate, split_count=count)

    def _find_best(self, method: str) -> Trial | None:
        return next(
            (t for t in self._validator.rank_trials() if t.candidate.method == method), None
        )

    def _is_competitive(self, method: str, margin: float) -> bool:
        trial = self._find_best(method)
        return trial is not None and self._validator.is_within_reach(trial, margin)
