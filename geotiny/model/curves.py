"""How well a score separates positive rows from negative ones, at every threshold."""

import numpy as np
from msgspec import Struct

from geotiny.model.intervals import compute_mean_margin, compute_proportion_interval

Points = tuple[tuple[float, float], ...]

_BIN_COUNT = 40
_MAX_POINT_COUNT = 100


class ScoreCurves(Struct, frozen=True):
    """The data of the report's plots. Rows of only one kind give a histogram and no curves.

    Attributes
    ----------
    score_range : the outer edges of the histograms' equal bins
    roc : (false-alarm rate, recall), by descending threshold
    precision_recall : (recall, precision), by descending threshold
    operating_point : the false-alarm rate, recall and precision of the model's own decisions
    """

    score_range: tuple[float, float]
    negative_counts: tuple[int, ...]
    positive_counts: tuple[int, ...]
    roc: Points = ()
    precision_recall: Points = ()
    operating_point: tuple[float, float, float] | None = None


def compute_curves(
    scores: np.ndarray, is_positive: np.ndarray, is_alarm: np.ndarray
) -> ScoreCurves:
    """A higher score means positive. `is_alarm` is the model's decision for each row."""
    edges = np.histogram_bin_edges(scores, _BIN_COUNT)
    negative_counts, positive_counts = (
        tuple(np.histogram(scores[rows], edges)[0].tolist()) for rows in (~is_positive, is_positive)
    )
    score_range = (float(edges[0]), float(edges[-1]))
    if is_positive.all() or not is_positive.any():
        return ScoreCurves(score_range, negative_counts, positive_counts)
    ranks = np.unique(scores, return_inverse=True)[1]
    true_counts = np.bincount(ranks, is_positive)[::-1].cumsum()
    false_counts = np.bincount(ranks, ~is_positive)[::-1].cumsum()
    recall, precision = true_counts / true_counts[-1], true_counts / (true_counts + false_counts)
    return ScoreCurves(
        score_range,
        negative_counts,
        positive_counts,
        _decimate_curve(np.r_[0, false_counts / false_counts[-1]], np.r_[0, recall]),
        _decimate_curve(np.r_[0, recall], np.r_[precision[0], precision]),
        (
            float(is_alarm[~is_positive].mean()),
            float(is_alarm[is_positive].mean()),
            float(is_positive[is_alarm].mean()) if is_alarm.any() else 1.0,
        ),
    )


def compute_auroc(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """The probability that a positive row outscores a negative one. A tie counts as half."""
    return float(_compute_placements(scores[is_positive], scores[~is_positive]).mean())


def compute_auroc_interval(
    scores: np.ndarray, is_positive: np.ndarray, groups: np.ndarray | None = None
) -> tuple[float, float]:
    """The 95% interval, from DeLong's variance on the logit scale."""
    auroc = compute_auroc(scores, is_positive)
    components = [
        (_compute_placements(signed[rows], signed[~rows]), None if groups is None else groups[rows])
        for rows, signed in ((is_positive, scores), (~is_positive, -scores))
    ]
    if auroc in (0, 1):  # no variance, so the smaller class bounds the proportion
        return min(compute_proportion_interval(*component) for component in components)
    margin = np.linalg.norm([compute_mean_margin(*component) for component in components])
    odds = auroc / (1 - auroc) * np.exp(np.array([-margin, margin]) / (auroc * (1 - auroc)))
    low, high = (odds / (1 + odds)).tolist()
    return low, high


def _compute_placements(scores: np.ndarray, other_scores: np.ndarray) -> np.ndarray:
    """For each score, the fraction of `other_scores` below it."""
    ordered = np.sort(other_scores)
    ranks = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return ranks / (2 * len(ordered))


def _decimate_curve(x: np.ndarray, y: np.ndarray) -> Points:
    """Points at about equal distances along the curve, with both of its ends."""
    arc_length = np.r_[0, np.hypot(np.diff(x), np.diff(y)).cumsum()]
    kept = np.unique(np.searchsorted(arc_length, np.linspace(0, arc_length[-1], _MAX_POINT_COUNT)))
    return tuple(zip(x[kept].round(4).tolist(), y[kept].round(4).tolist(), strict=True))
