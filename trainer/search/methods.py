"""The methods by name. Nothing heavy is imported until an estimator is requested."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from geotiny.errors import GeotinyError

if TYPE_CHECKING:
    from geotiny.trainer.estimators.base import HeadsEstimator


@dataclass(frozen=True)
class Method:
    """`class_names` maps a task to its estimator in `package`; `parameters` select the method."""

    package: str
    class_names: dict[str, str]
    parameters: dict[str, Any] = field(default_factory=dict)


def _define_classifier(class_name: str, **parameters: Any) -> Method:
    return Method("cda", {"classification": class_name}, parameters)


def _define_least_squares(package: str, class_name: str, **parameters: Any) -> Method:
    class_names = {"classification": class_name, "regression": f"{class_name}Regressor"}
    return Method(package, class_names, parameters)


# Families of candidates that the search sizes for the budget. They have no estimator of their own.
SEARCH_METHODS = ("auto", "tree", "boosted-trees")

METHODS = {
    "nmc": _define_classifier("GDA", correction="nmc"),
    "cdb0": _define_classifier("GDA", correction="cdb0"),
    "lda": _define_classifier("GDA", correction="lda"),
    "cda": _define_classifier("CDA"),
    "kernel-cda": _define_classifier("KernelCDA"),
    "lusi": _define_least_squares("lusi", "LUSI", predicates=()),
    "lusi+": _define_least_squares("lusi", "LUSI", predicates=("constant", "mean")),
    "vsvm": _define_least_squares("lusi", "VSVM"),
    "lssvm": _define_least_squares("lusi", "LSSVM"),
    "lugsi": _define_least_squares("lugsi", "LUGSI", kernel="linear"),
    "kernel-lugsi": _define_least_squares("lugsi", "LUGSI", kernel="rbf"),
    "dct-lugsi": _define_least_squares("lugsi", "LUGSI", kernel="dct"),
}


def make_estimator(name: str, task: str = "classification") -> Any:
    names = [name for name, method in METHODS.items() if task in method.class_names]
    if name not in names:
        choices = ", ".join([*SEARCH_METHODS, *names] if names else ["auto"])
        raise GeotinyError(f"There is no method {name!r} for {task}. Choose {choices}.")
    method = METHODS[name]
    package = import_module(f"geotiny.trainer.methods.{method.package}")
    return getattr(package, method.class_names[task])(**method.parameters)


def get_method_name(estimator: "HeadsEstimator") -> str:
    """The method whose parameters the estimator has or, failing that, the last of its class."""
    class_name, parameters = type(estimator).__name__, estimator.get_params()
    names = [name for name, method in METHODS.items() if class_name in method.class_names.values()]
    exact_names = [
        name
        for name in names
        if all(parameters[key] == value for key, value in METHODS[name].parameters.items())
    ]
    return (exact_names or names or [class_name])[-1]
