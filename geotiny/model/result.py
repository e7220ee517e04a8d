"""The output of inference on the host."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geotiny.model.stages.base import PENDING
from geotiny.model.stages.smoothing import Smoothing


@dataclass(frozen=True)
class InferenceResult:
    """What `NAME_scores` returns and writes, for each row or window.

    Attributes
    ----------
    sample_indices : the row that each prediction is for; with a front end, its last sample
    can_reject : whether the model can predict `REJECTED`
    """

    predictions: np.ndarray
    scores: np.ndarray
    sample_indices: np.ndarray
    can_reject: bool = False

    @classmethod
    def concatenate(cls, results: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([result.predictions for result in results]),
            np.concatenate([result.scores for result in results]),
            np.concatenate([result.sample_indices for result in results]),
            results[0].can_reject,
        )

    def select_rows(self, rows: np.ndarray) -> Self:
        arrays = (self.predictions, self.scores, self.sample_indices)
        return type(self)(arrays[0][rows], arrays[1][rows], arrays[2][rows], self.can_reject)

    def smooth(self, stage: Smoothing, recordings: np.ndarray | None = None) -> Self:
        predictions = stage.smooth_predictions(self.predictions, self.scores, recordings)
        return replace(self, predictions=predictions)

    def find_mismatches(
        self, predictions: np.ndarray, scores: np.ndarray | None = None
    ) -> np.ndarray:
        """For a device's reply to each row or sample, whether it differs from this result."""
        indices = self.sample_indices
        is_mismatch = predictions != PENDING
        is_mismatch[indices] = predictions[indices] != self.predictions
        if scores is not None:
            is_mismatch[indices] |= (scores[indices] != self.scores).any(axis=1)
        return is_mismatch
