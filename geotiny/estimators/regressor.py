"""The regressor that `geotiny train` runs."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from geotiny.estimators.base import SearchEstimator, require_learnable
from geotiny.model import IntegerModel
from geotiny.model.result import InferenceResult
from geotiny.model.tasks.regression import decode_values
from geotiny.trainer.estimators import validation
from geotiny.trainer.estimators.base import HeadsRegressor, Regressor
from geotiny.trainer.learning.regression import LearnableRegressionTrainer
from geotiny.trainer.quantise.values import format_target_names, require_representable_targets
from geotiny.trainer.search.cross_validation import Progress, ignore_progress
from geotiny.trainer.tasks.base import TaskTrainer
from geotiny.trainer.tasks.regression.trainer import RegressionTrainer


class GeotinyRegressor(Regressor, SearchEstimator):
    """The integer regressor with the lowest error within a budget, for one target or several.

    Parameters
    ----------
    method, teacher, flash, ram, max_instructions, target, categorical, window, stride, image,
    input_scale, learnable, assess, n_jobs, random_state :
        See `SearchEstimator`. A window's target is that of its last row.

    Examples
    --------
    >>> GeotinyRegressor(flash="2KB").fit(X, y).export("esp32")  # doctest: +SKIP
    """

    _task_name = "regression"

    def __init__(
        self,
        method: str | HeadsRegressor = "auto",
        *,
        teacher: Any = None,
        flash: int | str | None = "auto",
        ram: int | str | None = None,
        max_instructions: int | None = None,
        target: str | None = None,
        categorical: Any = None,
        window: int | None = None,
        stride: int | None = None,
        image: str | tuple[int, int] | None = None,
        input_scale: float | Sequence[float] | None = None,
        learnable: bool = False,
        assess: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.teacher = teacher
        self.flash = flash
        self.ram = ram
        self.max_instructions = max_instructions
        self.target = target
        self.categorical = categorical
        self.window = window
        self.stride = stride
        self.image = image
        self.input_scale = input_scale
        self.learnable = learnable
        self.assess = assess
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def from_model(cls, model: IntegerModel) -> Self:
        regressor = super().from_model(model)
        regressor._target_ndim = 1 if model.task.score_count == 1 else 2
        return regressor

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        recordings: Any = None,
        sample_weight: Any = None,
        progress: Progress = ignore_progress,
    ) -> Self:
        """No validation split straddles one of `groups`, and no window one of `recordings`. Each
        has one value a row. `sample_weight` multiplies a row's squared error."""
        teacher = self._make_teacher(X, y)
        if teacher and y is None:
            y = teacher.predict_values(teacher.X)
            y = y[:, 0] if y.shape[1] == 1 else y
        names = validation.get_target_names(X, y)
        features = validation.validate_features(self, X)
        y = validation.validate_target_array(self, y, features.shape[0])
        targets = validation.convert_numeric_targets(y)
        require_representable_targets(targets)
        self._target_ndim = y.ndim
        self._target_names = format_target_names(targets.shape[1], names)
        self._fit_model(
            X,
            features,
            targets,
            label_columns=() if names is None else self._target_names,
            groups=groups,
            recordings=recordings,
            sample_weight=sample_weight,
            teacher=teacher,
            progress=progress,
        )
        return self

    @available_if(require_learnable)
    def partial_fit(self, X: Any, y: Any, *, recordings: Any = None) -> Self:
        """Correct the offset and gain from reference values, exactly as the device would. Before a
        fit, it is `fit`."""
        if not hasattr(self, "model_"):
            return self.fit(X, y, recordings=recordings)
        self._adapt_model(X, y, recordings)
        return self

    def _make_task_trainer(self) -> TaskTrainer:
        trainer_type = LearnableRegressionTrainer if self.learnable else RegressionTrainer
        return trainer_type(self._target_names, self._get_search_method())

    def predict(self, X: Any, recordings: Any = None) -> np.ndarray:
        """The device's float32 values, for each row or for each window of each recording."""
        return self._decode_values(self._run_inference(X, recordings)[0])

    def score(self, X: Any, y: Any, sample_weight: Any = None, recordings: Any = None) -> float:
        """R² over the rows or the windows, averaged over the targets."""
        result, rows = self._run_inference(X, recordings)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        predictions = self._decode_values(result)
        return float(r2_score(np.asarray(y)[rows], predictions, sample_weight=weights))

    def _decode_values(self, result: InferenceResult) -> np.ndarray:
        values = decode_values(result.scores).astype(np.float64)
        return values[:, 0] if self._target_ndim == 1 else values
