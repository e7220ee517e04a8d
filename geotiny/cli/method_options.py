"""The train options that configure a named method."""

import ast
import re
from contextlib import suppress
from typing import Any

from geotiny.errors import GeotinyError
from geotiny.trainer.search.methods import SEARCH_METHODS, make_estimator


def build_method(
    name: str, task: str, settings: list[str], regions: list[str], mirror: str | None
) -> Any:
    """The method's name or, with any other option, its configured estimator."""
    if not (settings or regions or mirror):
        return name
    if (regions or mirror) and name not in ("lusi", "lusi+"):
        raise GeotinyError("--region and --mirror need --method lusi or --method lusi+.")
    if name == "auto":
        raise GeotinyError("--set needs a named method. Add --method.")
    if name in SEARCH_METHODS:
        raise GeotinyError(f"{name} has no parameters for --set: the budget sets its size.")
    estimator = make_estimator(name, task)
    for setting in settings:
        key, _, text = setting.partition("=")
        if key not in estimator.get_params():
            known_keys = ", ".join(estimator.get_params())
            raise GeotinyError(f"{name} has no parameter {key!r}. It has {known_keys}.")
        estimator.set_params(**{key: _parse_value(text)})
    if regions or mirror:
        current = estimator.get_params()["predicates"]
        current = [current] if isinstance(current, str) else current
        estimator.set_params(predicates=(*current, *_parse_predicates(regions, mirror)))
    return estimator


def _parse_value(text: str) -> Any:
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def _parse_predicates(regions: list[str], mirror: str | None) -> list[Any]:
    from geotiny.trainer.methods.lusi import Mirror, Region

    predicates: list[Any] = list(map(Region.parse, regions))
    if mirror:
        if not (size := re.fullmatch(r"(\d+)x(\d+)", mirror.lower())):
            raise GeotinyError(f"--mirror takes a height and width such as 16x16, not {mirror}.")
        predicates.append(Mirror(int(size[1]), int(size[2])))
    return predicates
