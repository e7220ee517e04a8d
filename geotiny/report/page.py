"""The report: one self-contained HTML page about a model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel
from geotiny.model.file import compute_fingerprint
from geotiny.model.footprint import Footprint, estimate_footprint
from geotiny.model.tasks.base import Metrics
from geotiny.report.charts import (
    build_linear_axis,
    build_matrix_layout,
    build_trade_off_chart,
    get_class_colour,
)
from geotiny.targets.boards import Board, load_boards
from geotiny.targets.memory_limits import require_fit


@dataclass(frozen=True)
class BoardFit:
    board: Board
    size: Footprint
    fits: bool


def render_page(
    model: IntegerModel, title: str, metrics: Metrics | None, scored_data: Sequence[str] = ()
) -> str:
    """The task's template, `templates/tasks/<name>.html.j2`, renders `metrics`.

    `scored_data` describes the files that they are from, unless they are the held-out score.
    """
    environment = Environment(
        loader=PackageLoader("geotiny.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": "{:.1%}".format,
        "thousands": "{:,}".format,
        "matrix_layout": build_matrix_layout,
        "colour": get_class_colour,
        "axis": lambda values: build_linear_axis(np.array(values), ".7g"),
    }
    return environment.get_template("report.html.j2").render(
        title=title,
        model=model,
        summary=model.summary,
        size=estimate_footprint(model, model.summary.core),
        metrics=metrics,
        scored_data=scored_data,
        fingerprint=compute_fingerprint(model),
        trade_off=build_trade_off_chart(model) if model.summary.contenders else None,
        boards=[_check_fit(model, board) for board in load_boards().values() if board.flash],
    )


def _check_fit(model: IntegerModel, board: Board) -> BoardFit:
    size = estimate_footprint(model, board.core)
    try:
        require_fit(model, board)
    except GeotinyError:
        return BoardFit(board, size, fits=False)
    return BoardFit(board, size, fits=True)
