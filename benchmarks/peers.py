"""The other tools' models as C, each swept over sizes and with its most favourable settings.

Their inputs are already scaled, so scaling adds no flash or instructions to them.
"""

import ctypes
import re
import subprocess
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import m2cgen
import micromlgen
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from geotiny.errors import GeotinyError
from geotiny.targets.emulation import measure_flash_bytes, measure_function

with np.errstate():  # importing emlearn makes numpy raise on underflow
    import emlearn

IDEAL_CODE_BYTES = 600  # bytes of code granted to the ideal int8 MLP
TIMED_ROW_COUNT = 200
_EMLEARN_MLP_CODE_BYTES = 7_400  # bytes, with the floating-point routines
_STEADY_ROW_COUNT = 5  # for the slow peers, whose cost hardly depends on the row
_MAX_FOREST_LEAF_COUNT = 2_600
_MAX_SVC_PARAMETER_COUNT = 5_000
_EMLEARN_HEADERS = {path.name: path.read_text() for path in Path(emlearn.includedir).glob("*.h")}


@dataclass(frozen=True)
class Split:
    X_train: np.ndarray
    X_test: np.ndarray
    y_train: np.ndarray
    y_test: np.ndarray


@dataclass
class Peer:
    """C sources with the entry `int peer(const float *)`, and the test rows as it takes them."""

    kind: str
    sources: dict[str, str]
    rows: np.ndarray
    y: np.ndarray
    ideal_bytes: int | None = None
    weight_shapes: tuple[tuple[int, int], ...] = ()  # the inputs and outputs of each dense layer

    @cached_property
    def flash(self) -> int:
        return measure_flash_bytes(self.sources, "peer", "cortex-m0")

    @cached_property
    def accuracy(self) -> float:
        """The accuracy of the compiled C, on the host."""
        with TemporaryDirectory() as build_directory:
            for name, text in self.sources.items():
                Path(build_directory, name).write_text(text)
            units = [name for name in self.sources if not name.endswith(".h")]
            command = ["cc", "-w", "-shared", "-fPIC", *units, "-lm", "-o", "peer.so"]
            subprocess.run(command, cwd=build_directory, check=True)
            peer = ctypes.CDLL(f"{build_directory}/peer.so").peer
            predictions = [peer(row.ctypes) for row in np.ascontiguousarray(self.rows)]
        return float(np.mean(predictions == self.y))

    def measure_cost(self, core: str) -> float | None:
        """Return the mean cost of a row, or None if the model exceeds the memory of `core`."""
        try:
            row_count = TIMED_ROW_COUNT if self.kind == "forest" else _STEADY_ROW_COUNT
            return measure_function(self.sources, "peer", self.rows[:row_count], core).mean_cost
        except GeotinyError:
            return None


def build_peers(split: Split, budgets: list[int]) -> list[Peer]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    scaled = scale_split(split)
    return [
        *_build_forests(split),
        *_build_mlps(scaled, budgets),
        build_logistic(scaled),
        *_build_svcs(scaled),
    ]


def scale_split(split: Split) -> Split:
    """Standardised, or on one shared scale for images."""
    if split.X_train.shape[1] >= 256:
        mean, deviation = split.X_train.mean(axis=0), split.X_train.std()
    else:
        scaler = StandardScaler().fit(split.X_train)
        mean, deviation = scaler.mean_, scaler.scale_
    train, test = (
        ((X - mean) / deviation).astype(np.float32) for X in (split.X_train, split.X_test)
    )
    return Split(train, test, split.y_train, split.y_test)


def _build_forests(split: Split) -> Iterator[Peer]:
    scaler = MinMaxScaler((-16_000, 16_000), clip=True).fit(split.X_train)
    train, test = (
        scaler.transform(X).round().astype(np.int16) for X in (split.X_train, split.X_test)
    )
    # The int16 rows are reinterpreted as floats, so that no conversion is measured.
    rows = np.ascontiguousarray(np.pad(test, ((0, 0), (0, test.shape[1] % 2)))).view(np.float32)
    entry = f"int peer(const float *x) {{ return m_predict((const int16_t *)x, {test.shape[1]}); }}"
    for tree_count in (1, 3, 7, 15):
        for leaf_count in (12, 24, 48, 96, 160, 320, 640, 1280, 2000):
            if tree_count * leaf_count > _MAX_FOREST_LEAF_COUNT:
                break
            forest = RandomForestClassifier(
                tree_count,
                max_leaf_nodes=leaf_count,
                max_features=1.0 if tree_count == 1 else 0.4,
                bootstrap=tree_count > 3,
                random_state=0,
            ).fit(train, split.y_train)
            forms = ["inline", "loadable"][: 1 + (test.shape[1] < 128)]
            codes = (emlearn.convert(forest, method=form).save(name="m") for form in forms)
            for code in codes:
                yield Peer("forest", add_emlearn_headers(code, entry), rows, split.y_test)
            if max(tree.get_n_leaves() for tree in forest.estimators_) < leaf_count:
                break


def add_emlearn_headers(code: str, entry: str) -> dict[str, str]:
    sources = {**_EMLEARN_HEADERS, "peer.c": f"#include <stdint.h>\n{code}\n{entry}\n"}
    return {name: re.sub(r"<(eml_\w+\.h)>", r'"\1"', text) for name, text in sources.items()}


def _build_mlps(split: Split, budgets: list[int]) -> Iterator[Peer]:
    """Yield small MLPs, and the widest ideal int8 and emlearn MLPs within each budget."""
    counts = [budget - IDEAL_CODE_BYTES for budget in budgets]
    counts.append((max(budgets) - _EMLEARN_MLP_CODE_BYTES) // 4)
    widths = {2, 4, 8, 16, 32} | {_compute_max_width(split, count) for count in counts}
    return (build_mlp(split, width) for width in sorted(widths) if 0 < width <= 400)


def _compute_max_width(split: Split, weight_count: int) -> int:
    class_count = len(np.unique(split.y_train))
    output_count = 1 if class_count == 2 else class_count
    return (weight_count - output_count) // (split.X_train.shape[1] + 1 + output_count)


def build_mlp(split: Split, width: int) -> Peer:
    fits = (
        MLPClassifier((width,), alpha=alpha, learning_rate_init=0.004, max_iter=150, random_state=0)
        for alpha in ((1e-3, 0.05) if len(split.y_train) < 8_000 else (1e-3,))
    )
    mlp = max(
        (fit.fit(split.X_train, split.y_train) for fit in fits),
        key=lambda fit: fit.score(split.X_test, split.y_test),
    )
    activations = ["relu", mlp.out_activation_]
    code = emlearn.net.c_generate_net_loadable(activations, mlp.coefs_, mlp.intercepts_, "m")
    entry = f"int peer(const float *x) {{ return m_predict(x, {mlp.n_features_in_}); }}"
    ideal = IDEAL_CODE_BYTES + sum(part.size for part in (*mlp.coefs_, *mlp.intercepts_))
    shapes = tuple(weights.shape for weights in mlp.coefs_)
    return Peer("MLP", add_emlearn_headers(code, entry), split.X_test, split.y_test, ideal, shapes)


def _export_m2cgen(model: LogisticRegression | SVC, multiclass_body: str) -> dict[str, str]:
    """Convert doubles to floats. `multiclass_body` is the entry's body for 3 or more classes."""
    code = m2cgen.export_to_c(model).replace("double", "float")
    code = re.sub(r"\b(exp|pow)\(", r"\1f(", code)
    code = re.sub(r"\b(\d+\.\d+(e[+-]?\d+)?|\d+e[+-]?\d+)\b", r"\1f", code)
    body = multiclass_body if len(model.classes_) > 2 else "return score((float *)x) > 0;"
    return {"peer.c": f"{code}\nint peer(const float *x) {{ {body} }}\n"}


def build_logistic(split: Split) -> Peer:
    model = LogisticRegression(max_iter=500).fit(split.X_train, split.y_train)
    body = f"""float s[{len(model.classes_)}];
        int best = 0;
        score((float *)x, s);
        for (int i = 1; i < {len(model.classes_)}; i++) if (s[i] > s[best]) best = i;
        return best;"""
    sources, shapes = _export_m2cgen(model, body), (model.coef_.T.shape,)
    return Peer("linear", sources, split.X_test, split.y_test, weight_shapes=shapes)


def _build_svcs(split: Split) -> Iterator[Peer]:
    """An SVC's size can be reduced only by training on fewer rows."""
    feature_count = split.X_train.shape[1]
    order = np.random.default_rng(0).permutation(len(split.y_train))
    first_rows = np.unique(split.y_train, return_index=True)[1]
    for count in (50, 100, 200, 400, 800, 1600):
        rows = np.union1d(order[:count], first_rows)
        grid = {"C": [1, 10, 100], "gamma": [g / feature_count for g in (0.1, 0.3, 1, 3)]}
        search = GridSearchCV(SVC(), grid, cv=KFold(3, shuffle=True, random_state=0), error_score=0)
        svc = search.fit(split.X_train[rows], split.y_train[rows]).best_estimator_
        if len(svc.support_) * (feature_count + len(svc.classes_)) > _MAX_SVC_PARAMETER_COUNT:
            return
        for sources in (_export_m2cgen_svc(svc), _export_micromlgen_svc(svc)):
            yield Peer("SVC", sources, split.X_test, split.y_test)


def _export_m2cgen_svc(svc: SVC) -> dict[str, str]:
    class_count = len(svc.classes_)
    return _export_m2cgen(
        svc,
        f"""float s[{class_count * (class_count - 1) // 2}];
        int votes[{class_count}] = {{0}}, k = 0, best = 0;
        score((float *)x, s);
        for (int i = 0; i < {class_count}; i++)
            for (int j = i + 1; j < {class_count}; j++) votes[s[k++] > 0 ? i : j]++;
        for (int i = 1; i < {class_count}; i++) if (votes[i] > votes[best]) best = i;
        return best;""",
    )


def _export_micromlgen_svc(svc: SVC) -> dict[str, str]:
    code = micromlgen.port(svc).replace("#pragma once", "").replace("<cstdarg>", "<stdarg.h>")
    if len(svc.classes_) == 2:  # its intercept has the wrong sign
        code = re.sub(r"float decision = (\S+);", r"float decision = -(\1);", code)
    body = "Eloquent::ML::Port::SVM svm; return svm.predict((float *)x);"
    entry = f'extern "C" int peer(const float *x) {{ {body} }}'
    return {"peer.cpp": f"#include <math.h>\n#include <stdint.h>\n{code}\n{entry}\n"}
