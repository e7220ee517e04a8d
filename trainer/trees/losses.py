"""The losses that boosting minimises."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import expit

from geotiny.trainer.training_set import TrainingSet


@dataclass(frozen=True)
class Loss:
    """`targets` has a column a head: standardised values, or 0 and 1. `weights` is one column."""

    link: Literal["identity", "sigmoid", "softmax"]
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_targets(cls, data: TrainingSet, values: np.ndarray | None = None) -> Self:
        """The squared error of `values` or, by default, the cross-entropy of the classes."""
        weights = (data.row_weights / data.row_weights.mean())[:, None]
        if values is not None:
            return cls("identity", values, weights)
        if data.is_multilabel or len(data.classes) == 2:
            return cls("sigmoid", data.y.reshape(len(data), -1).astype(float), weights)
        return cls("softmax", np.eye(len(data.classes))[data.y], weights)

    def compute_bias(self) -> np.ndarray:
        sums, total = (self.weights * self.targets).sum(axis=0), self.weights.sum()
        if self.link == "identity":
            return sums / total
        logits = np.log(sums + 0.5)
        return logits - (np.log(total - sums + 0.5) if self.link == "sigmoid" else logits.mean())

    def evaluate(self, heads: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The summed loss, and its gradient and curvature for each row and head."""
        if self.link == "identity":
            means, curvature = heads, np.ones_like(heads)
            normalisers = (heads**2 + self.targets**2) / 2
        elif self.link == "sigmoid":
            means, normalisers = expit(heads), np.logaddexp(0, heads)
            curvature = means * (1 - means)
        else:
            exponentials = np.exp(heads.clip(-300, 300))
            sums = exponentials.sum(axis=1, keepdims=True)
            means, normalisers = exponentials / sums, np.log(sums)
            curvature = means * (1 - means)
        value = np.sum(self.weights * normalisers) - np.sum(self.weights * self.targets * heads)
        return float(value), self.weights * (means - self.targets), self.weights * curvature
