"""What the estimators of all tasks share: budgets, windows, the search, and the integer model."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from msgspec.structs import replace
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from geotiny import api
from geotiny.errors import GeotinyError
from geotiny.estimators.budgets import build_budgets
from geotiny.model import IntegerModel, Label, inference
from geotiny.model.adaptation import adapt_model
from geotiny.model.result import InferenceResult
from geotiny.trainer.audio.segmentation import build_clip_table
from geotiny.trainer.budget import BudgetError, parse_size
from geotiny.trainer.columns.input_scale import build_input_scale
from geotiny.trainer.columns.profile import ColumnProfile
from geotiny.trainer.data import Dataset
from geotiny.trainer.data.image_shape import parse_image_shape
from geotiny.trainer.estimators import validation
from geotiny.trainer.estimators.base import Estimator, HeadsEstimator
from geotiny.trainer.fitting import FitOptions, fit_model
from geotiny.trainer.front_end import TrainingTable
from geotiny.trainer.images.table import build_image_table
from geotiny.trainer.importing.teacher import Teacher
from geotiny.trainer.search.cross_validation import Progress, ignore_progress
from geotiny.trainer.search.methods import SEARCH_METHODS, make_estimator
from geotiny.trainer.tasks.base import TaskTrainer
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.windows.segmentation import RecordingSet

_DEFAULT_SEARCH_FLASH = 16 * 1024


class SearchEstimator(Estimator):
    """The best integer model within a budget. It predicts exactly as the board will.

    Parameters
    ----------
    method : "auto", a method's name, or an unfitted geotiny estimator
    teacher : any model with predict or predict_proba, or None
        It labels generated rows, which join the training rows. With a fitted teacher, `y` may be
        omitted. A detector is fitted to the rows that its teacher does not predict as -1.
    flash, ram : bytes, text such as "2KB", or None for no limit
        They cover the prediction function and all that it links. A flash of "auto" is 16KB with
        ``method="auto"`` and with trees, and no limit otherwise.
    max_instructions : int or None
        A limit for the slowest call of that function on the target, or else on a Cortex-M0. On AVR
        it counts cycles.
    target : a board's name, or None for budgets that hold on every board
        With a board, the model also leaves the memory that its firmware needs.
    categorical : the integer-coded columns to one-hot encode, by index or name
        Text columns are always encoded.
    window, stride : numbers of rows, or None
        With a window, rows are samples in time order, and there is one prediction every `stride`
        rows (by default half a window). By default, a classifier that is given `recordings`
        takes a window if they are gestures, or if one is clearly better. 0 keeps single rows.
    image : text such as "24x32", a pair (height, width), or None
        Each row is a greyscale image, row by row, of at most 96 x 96 pixels.
    input_scale : a number, one for each feature, or None
        The value of one count in the units of the data. The exported functions for integer
        readings then take raw counts.
    smooth : whether a classifier or detector of windows holds its prediction until the scores
        clearly change. The strength is tuned on validation streams.
    learnable : whether the model goes on learning, on the device and in `partial_fit`
    assess : whether to score the whole search on rows held out from it, which takes longer
    n_jobs : int or None, as in joblib
    random_state : int, RandomState or None

    Attributes
    ----------
    model_ : IntegerModel
        Its ``summary`` has the chosen method, the contenders and the held-out score.
    """

    _task_name: ClassVar[str]
    _is_supervised: ClassVar[bool] = True

    method: str | HeadsEstimator
    teacher: Any
    flash: int | str | None
    ram: int | str | None
    max_instructions: int | None
    target: str | None
    categorical: Any
    window: int | None
    stride: int | None
    image: str | tuple[int, int] | None
    input_scale: float | Sequence[float] | None
    smooth: bool = False
    learnable: bool
    assess: bool
    n_jobs: int | None
    random_state: Any

    model_: IntegerModel

    @classmethod
    def from_model(cls, model: IntegerModel) -> Self:
        estimator = cls()
        estimator.model_, estimator.columns_ = model, model.columns
        estimator.n_features_in_, estimator.learnable = len(model.columns), bool(model.learner)
        return estimator

    def fit(self, X: Any, y: Any, *, progress: Progress = ignore_progress) -> Self:
        raise NotImplementedError

    def _is_learnable(self) -> bool:
        return bool(self.learnable)

    def _make_task_trainer(self) -> TaskTrainer:
        raise NotImplementedError

    def _get_search_method(self) -> str | None:
        return str(self.method) if self.method in SEARCH_METHODS else None

    def _make_method(self, data: TrainingSet) -> HeadsEstimator | None:
        """The unfitted estimator that `method` names, if it names one."""
        if self._get_search_method():
            return None
        is_name = isinstance(self.method, str)
        if not is_name and not isinstance(self.method, HeadsEstimator):
            raise GeotinyError(
                f"`method` must be a name or a geotiny estimator; got {self.method!r}. "
                "To distil that model pass it as `teacher`, or convert it with geotiny.export."
            )
        method = (
            make_estimator(str(self.method), self._task_name) if is_name else clone(self.method)
        )
        method.set_params(random_state=data.seed, n_jobs=self.n_jobs)
        if self.categorical is not None:
            method.set_params(categorical=data.categorical)
        return method

    def _make_teacher(self, X: Any, y: Any) -> Teacher | None:
        if self.teacher is None:
            return None
        has_front_end = isinstance(X, Dataset) and (X.clips or X.image_shape)
        if has_front_end or self.window or self.stride or self.image or self.smooth:
            raise GeotinyError("`teacher` predicts single rows, not windows, audio or images.")
        if self.assess:
            raise GeotinyError("`assess` cannot hold rows out from a `teacher`. Drop one of them.")
        return Teacher.from_model(self.teacher, X, y)

    def _fit_model(
        self,
        source: Any,
        X: Any,
        y: np.ndarray,
        *,
        classes: tuple[Label, ...] = (),
        label_columns: tuple[str, ...] = (),
        groups: Any,
        recordings: Any,
        sample_weight: Any = None,
        teacher: Teacher | None = None,
        progress: Progress,
    ) -> None:
        """Set `model_`. `X` and `y` are validated, and `source` is the user's own `X`."""
        dataset = source if isinstance(source, Dataset) else Dataset((), np.zeros((0, 0)))
        data = TrainingSet(
            validation.convert_to_dense(X),
            y,
            self.columns_,
            _get_row_keys("groups", groups, dataset.groups, len(y)),
            tuple(validation.resolve_categorical_columns(self.columns_, self.categorical)),
            classes,
            seed=int(check_random_state(self.random_state).randint(2**31 - 2)),
            is_supervised=self._is_supervised,
            sample_weights=validation.validate_sample_weight(sample_weight, len(y)),
        )
        # A bare array must get one prediction a row, as scikit-learn requires.
        may_select_length = dataset is source or recordings is not None
        recordings = _get_row_keys("recordings", recordings, dataset.recordings, len(y))
        is_used = np.ones(len(data), bool)
        if data.sample_weights is not None:
            is_used = data.sample_weights > 0
            data = data.select_rows(is_used)
            recordings = None if recordings is None else recordings[is_used]
        if dataset.clips:
            clips = dataset.clips.select_clips(data.X[:, 0].astype(np.intp))
            origin_name = dataset.group_name if groups is None else None
            table = build_clip_table(data, clips, origin_name, self.window, self.stride)
            model = self._search(table, ColumnProfile(notes=dataset.notes), progress)
            self.model_ = replace(model, label_columns=dataset.label_columns or label_columns)
            return
        origin_name = dataset.group_name if groups is None else None
        if shape := dataset.image_shape if self.image is None else parse_image_shape(self.image):
            if self.window or self.stride:
                raise GeotinyError("`window` and `stride` do not apply to images.")
            rows = RecordingSet(data, recordings, origin_name=origin_name)
            table, ranges = build_image_table(rows, shape)
            model = self._search(table, ColumnProfile(ranges=ranges, notes=dataset.notes), progress)
            self.model_ = replace(model, label_columns=dataset.label_columns or label_columns)
            return
        profile = ColumnProfile.from_data(source, data)
        if self.input_scale is not None:
            input_scale = build_input_scale(self.input_scale, data)
            profile = dataclasses.replace(profile, input_scale=input_scale)
        samples = dataclasses.replace(data, X=profile.sentinels.mask(data.X))
        if self.smooth:
            samples = dataclasses.replace(samples, row_ids=np.arange(len(samples)))
        recording_set = RecordingSet(
            samples,
            recordings,
            dataset.gesture_length,
            origin_name,
            has_clock=dataset.sample_rate_hz is not None,
        )
        table = recording_set.build_table(
            0 if teacher else self.window, self.stride, may_select_length=may_select_length
        )
        table = teacher.extend_table(table, is_used, profile.sentinels) if teacher else table
        table = dataclasses.replace(table, samples=samples) if self.smooth else table
        try:
            model = self._search(table, profile, progress)
        except BudgetError:
            if self.smooth or not table.is_auto_selected:
                raise
            note = "Windows would be more accurate, but need a larger budget."
            table = recording_set.build_table(0, None)
            table = dataclasses.replace(table, notes=(note, *table.notes))
            model = self._search(table, profile, progress)
        if teacher:
            model = replace(model, summary=replace(model.summary, assessment=None))
        self.model_ = replace(
            model,
            label_columns=dataset.label_columns or label_columns,
            sample_rate_hz=dataset.sample_rate_hz,
        )

    def _search(
        self, table: TrainingTable, profile: ColumnProfile, progress: Progress
    ) -> IntegerModel:
        default_flash = _DEFAULT_SEARCH_FLASH if self._get_search_method() else None
        flash = default_flash if self.flash == "auto" else parse_size(self.flash)
        *strict_budgets, budget = build_budgets(
            flash,
            parse_size(self.ram),
            self.max_instructions,
            self.target,
            table,
            self._is_learnable(),
        )
        if self.input_scale is not None and not profile.input_scale:
            raise GeotinyError(f"`input_scale` is for sensor columns, not for {table.row_noun}.")
        task, method = self._make_task_trainer(), self._make_method(table.data)
        options = FitOptions(task, budget, method, self.assess, self.n_jobs, progress, profile)
        options = dataclasses.replace(options, smooth=self.smooth)
        for strict_budget in strict_budgets:
            with suppress(BudgetError):
                return fit_model(table, dataclasses.replace(options, budget=strict_budget))
        return fit_model(table, options)

    def _run_inference(
        self, X: Any, recordings: Any, labels: np.ndarray | None = None
    ) -> tuple[InferenceResult, np.ndarray]:
        """The result, and the row of X at which each prediction ends.

        No window straddles a change of `recordings` or of `labels`.
        """
        if isinstance(X, Dataset) and X.clips:
            check_is_fitted(self)
            stream, result = inference.run_clips(self.model_, X.clips)
            return result, stream.source_rows[result.sample_indices]
        rows, recordings = self._validate_rows(X, recordings)
        if not self.model_.front_end:
            result = inference.run_inference(self.model_, rows)
            return result, result.sample_indices
        stream = inference.build_stream(self.model_, rows, recordings, labels)
        result = inference.run_inference(self.model_, stream)
        return result, stream.source_rows[result.sample_indices]

    def _validate_rows(self, X: Any, recordings: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """The rows in the model's columns and, for a model with a front end, their recordings."""
        dataset_recordings = X.recordings if isinstance(X, Dataset) else None
        is_loaded = hasattr(self, "model_") and not hasattr(self, "feature_names_in_")
        if is_loaded and hasattr(X, "iloc"):
            X = validation.select_columns_by_name(X, self.columns_)
        rows = validation.convert_to_dense(validation.validate_prediction_data(self, X))
        if not self.model_.front_end:
            return rows, None
        return rows, _get_row_keys("recordings", recordings, dataset_recordings, len(rows))

    def _adapt_model(self, X: Any, y: Any, recordings: Any, from_scratch: bool = False) -> None:
        """Update `model_` with the device's learning code."""
        clips = X.clips if isinstance(X, Dataset) else None
        rows, recordings = (X.features, None) if clips else self._validate_rows(X, recordings)
        is_unlabelled = y is None and not self._is_supervised
        labels = None if is_unlabelled else validation.validate_target_array(self, y, len(rows))
        if labels is not None and not self.model_.classes:
            labels = validation.convert_numeric_targets(labels)
        self.model_, _ = adapt_model(
            self.model_, clips or rows, labels, recordings, from_scratch=from_scratch
        )

    def save(self, path: str | PathLike[str] = "model.geotiny") -> None:
        api.save(self, path)

    def export(
        self, target: str, name: str = "model", path: str | PathLike[str] | None = None
    ) -> Path:
        return api.export(self, target, name, path)


def require_learnable(estimator: SearchEstimator) -> bool:
    """For `available_if`: scikit-learn calls `partial_fit` on any estimator that has it."""
    if not estimator._is_learnable():
        raise AttributeError("partial_fit needs an estimator with learnable=True.")
    return True


def _get_row_keys(
    name: str, argument: Any, default: np.ndarray | None, row_count: int
) -> np.ndarray | None:
    keys = default if argument is None else np.asarray(argument)
    if keys is not None and keys.shape != (row_count,):
        raise GeotinyError(
            f"{name} must have one value for each of the {row_count:,} rows; got {keys.shape}."
        )
    return keys
