"""The result of reading data files."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from geotiny.model import Column, Label
from geotiny.model.clips import Clips

CLASSIFICATION, REGRESSION, ANOMALY = TASK_NAMES = ("classification", "regression", "anomaly")


@dataclass(frozen=True)
class ColumnRole:
    """How an input column is used.

    `role` is "feature", "label", "group", "recording" or "unused". `detail` is a feature's type
    or the reason why the column is not a feature.
    """

    name: str
    role: str
    detail: str = ""


@dataclass(frozen=True)
class Dataset:
    """Rows in file order, with their metadata.

    Attributes
    ----------
    features : float32, (rows, columns), C order
        NaN is missing. A text column holds category indices, as `Column` describes.
    labels : ndarray or None
        Classification and anomaly detection: the user's labels, (rows,). Multilabel: 0 and 1,
        (rows, labels). Regression: float64, (rows,) or (rows, targets).
    groups, recordings : (rows,) of integers, or None
        What a validation split, and what a window, must never straddle.
    notes : what was inferred and what was left out, as sentences for the user
    gesture_length : the usual row count of a recording, if the files delimit recordings of about
        one length. A few recordings may be shorter or longer.
    sample_rate_hz : samples a second, if the sampling is regular and the unit is known
    task : one of `TASK_NAMES`
    group_name : what `groups` numbers, such as "column 'batch'"
    normal_label : the element of `labels` that the `normal` option named
    sentinels : feature index -> the fill value that was replaced by NaN
    input_rows : the input's columns as text, one row for each row of `features`, if requested
    column_roles : the role of every input column, in training
    clips : if the data is sound, the clip of each row, whose only feature is its index
    image_shape : the height and width, if each row is an image
    """

    columns: tuple[Column, ...]
    features: np.ndarray
    label_columns: tuple[str, ...] = ()
    labels: np.ndarray | None = None
    groups: np.ndarray | None = None
    recordings: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    gesture_length: int | None = None
    sample_rate_hz: float | None = None
    task: str = CLASSIFICATION
    group_name: str | None = None
    normal_label: Label | None = None
    sentinels: dict[int, float] = field(default_factory=dict)
    input_rows: pl.DataFrame | None = None
    column_roles: tuple[ColumnRole, ...] = ()
    clips: Clips | None = None
    image_shape: tuple[int, int] | None = None
