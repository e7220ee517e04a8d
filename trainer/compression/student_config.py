"""The hyperparameters of one distilled model."""

from dataclasses import dataclass
from typing import Literal

from geotiny.model.fixed_point import Bits

ALL_FEATURES = 2**20


@dataclass(frozen=True)
class StudentConfig:
    """A small model's structure and regularisation. Its exact sizes follow from a budget.

    Attributes
    ----------
    head : vectors that each belong to a class, vectors with coefficients, or linear rows
    width : the number of outputs of the projection, or 0 for no projection
    vector_count : the maximum number of vectors
    feature_count : the maximum number of input features
    projection_fraction : the maximum fraction of the budget that the projection may take
    is_axis_aligned : rank the features with a forest, and initialise from single features rather
        than from discriminants
    uses_forest : also train on a forest's predictions for generated rows, which sharpens thresholds
    one_hot : encode integer columns with few values as categories
    compand : give heavy-tailed columns a logarithmic scale
    noise : the standard deviation of the noise added to standardised training rows
    sparsity : the strength of the first layer's L1 penalty
    """

    head: Literal["nearest", "kernel", "linear"]
    width: int
    vector_count: int = 0
    feature_count: int = ALL_FEATURES
    projection_fraction: float = 0.6
    weight_bits: Bits = 4
    vector_bits: Bits = 4
    is_axis_aligned: bool = False
    uses_forest: bool = False
    one_hot: bool = False
    compand: bool = True
    noise: float = 0.15
    sparsity: float = 0.0
