"""The most accurate emlearn and m2cgen regressors within a flash budget, on a Cortex-M0.

Each family is grown to the budget. Their scaling of inputs and targets is free, they are scored in
floating point on the host, and each family's best variant is picked on the test rows.
"""

import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import m2cgen
import numpy as np
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from benchmarks.peers import Split, add_emlearn_headers, emlearn
from geotiny.targets.emulation import measure_flash_bytes

FLASH_BYTES = 16 * 1024
_MLP_PARAMETER_COUNT = 2_200
_MLP_ROW_VISIT_COUNT = 1_500_000

Sources = dict[str, str]


def score_peers(split: Split) -> dict[str, float]:
    """The test RMSE of each family, and of a LightGBM model without a budget."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    mean, deviation = split.y_train.mean(), split.y_train.std()
    y = (split.y_train - mean) / deviation

    def score(scaler: Any, fit: Callable[..., Any]) -> float:
        model = fit(scaler.fit_transform(split.X_train).astype(np.float32), y)
        predictions = model.predict(scaler.transform(split.X_test).astype(np.float32))
        return float(np.sqrt(np.mean((predictions * deviation + mean - split.y_test) ** 2)))

    standard, int16 = StandardScaler(), MinMaxScaler((-16_000, 16_000), clip=True)
    boosting = LGBMRegressor(n_estimators=400, verbose=-1, n_jobs=1)
    return {
        "LightGBM": score(standard, boosting.fit),
        "forest": min(score(int16, partial(_fit_forest, count)) for count in (1, 8)),
        "boosting": min(score(standard, partial(_fit_boosting, boosting, n)) for n in (6, 16)),
        "linear": score(standard, Ridge(1e-3).fit),
        "MLP": score(standard, _fit_mlp),
    }


def _grow_to_budget(fit: Callable[[int], Any], export: Callable[[Any], Sources], size: int) -> Any:
    """Rescale `size` once to fill the budget, then shrink it until the model fits."""
    for attempt in range(20):
        model = fit(size)
        flash_bytes = measure_flash_bytes(export(model), "peer", "cortex-m0")
        if flash_bytes <= FLASH_BYTES and (attempt or flash_bytes > 0.93 * FLASH_BYTES):
            return model
        size = int(size * min(0.98 * FLASH_BYTES / flash_bytes, 2))
    raise RuntimeError(f"No size fits {FLASH_BYTES} bytes.")


def _fit_forest(tree_count: int, X: np.ndarray, y: np.ndarray) -> Any:
    forest = RandomForestRegressor(tree_count, bootstrap=tree_count > 1, random_state=0)
    forest.set_params(max_features=1.0 if tree_count == 1 else 0.6, min_samples_leaf=2)
    entry = f"float peer(const int16_t *x) {{ return m_predict(x, {X.shape[1]}); }}"
    return _grow_to_budget(
        lambda count: forest.set_params(max_leaf_nodes=count // tree_count).fit(X.round(), y),
        lambda model: add_emlearn_headers(
            emlearn.convert(model, method="inline").save(name="m"), entry
        ),
        900,
    )


def _fit_boosting(boosting: Any, leaf_count: int, X: np.ndarray, y: np.ndarray) -> Any:
    model = clone(boosting).set_params(num_leaves=leaf_count, learning_rate=0.3)
    return _grow_to_budget(
        lambda count: model.set_params(n_estimators=count // leaf_count).fit(X, y),
        _export_m2cgen,
        600,
    )


def _export_m2cgen(model: Any) -> Sources:
    """Its code, in floats rather than doubles."""
    code = m2cgen.export_to_c(model, function_name="peer").replace("double", "float")
    return {"peer.c": re.sub(r"\b(\d+\.\d+(e[+-]?\d+)?|\d+e[+-]?\d+)\b", r"\1f", code)}


def _fit_mlp(X: np.ndarray, y: np.ndarray) -> Any:
    """Two equal hidden layers, which are sized by a fit of one epoch."""

    def fit(epoch_count: int, parameter_count: int) -> Any:
        width = int(np.roots([1, X.shape[1] + 3, 1 - parameter_count]).max())
        options = {"alpha": 50 / len(y), "learning_rate_init": 0.003, "n_iter_no_change": 40}
        mlp = MLPRegressor(hidden_layer_sizes=(width, width), max_iter=epoch_count, random_state=0)
        return mlp.set_params(**options, tol=1e-6, early_stopping=len(y) > 2_000).fit(X, y)

    def export(mlp: Any) -> Sources:
        activations = ["relu", "relu", "identity"]
        code = emlearn.net.c_generate_net_loadable(activations, mlp.coefs_, mlp.intercepts_, "m")
        entry = f"float peer(const float *x) {{ return m_regress1(x, {X.shape[1]}); }}"
        return add_emlearn_headers(code, entry)

    mlp = _grow_to_budget(partial(fit, 1), export, _MLP_PARAMETER_COUNT)
    return mlp.set_params(max_iter=min(_MLP_ROW_VISIT_COUNT // len(y), 600)).fit(X, y)
