"""Regression in 2 KB, beside LightGBM and the best emlearn or m2cgen model within 16 KB.

The data directory holds CSV tables whose last column is the target. Each is split 3:1 at random.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import gmean
from sklearn.model_selection import train_test_split

from benchmarks.common import build_parser, print_table, time_call
from benchmarks.peers import Split
from benchmarks.regression_peers import score_peers
from geotiny import GeotinyRegressor
from geotiny.targets.emulation import simulate

Scores = dict[str, float]


def load_split(path: Path) -> Split:
    table = pl.read_csv(path, infer_schema_length=None).to_numpy(order="c").astype(float)
    return Split(*train_test_split(table[:, :-1], table[:, -1], test_size=0.25, random_state=0))


def score_geotiny(split: Split) -> Scores:
    regressor = GeotinyRegressor(flash="2KB", target="pico", n_jobs=1)
    _, seconds = time_call(partial(regressor.fit, split.X_train, split.y_train))
    errors = regressor.predict(split.X_test) - split.y_test
    result = simulate(regressor.model_, split.X_test[:100], "cortex-m0")
    assert not result.mismatches, result
    rmse = float(np.sqrt(np.mean(errors**2)))
    return {"geotiny": rmse, "bytes": result.flash_bytes, "cost": result.cost, "seconds": seconds}


def score_cached(score: Callable[[Split], Scores], path: Path, cache: Path | None) -> Scores:
    cache_file = cache and cache / f"{path.name}.{score.__name__}.json"
    if cache_file and cache_file.exists():
        return json.loads(cache_file.read_text())
    scores = score(load_split(path))
    if cache_file:
        cache_file.write_text(json.dumps(scores))
    return scores


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--cache", type=Path, help="a directory that keeps finished results")
    options = parser.parse_args()
    rows, ratios = [], []
    for path in sorted(options.data.glob("*.csv*")):
        peers, own = (score_cached(f, path, options.cache) for f in (score_peers, score_geotiny))
        reference, trees = peers.pop("LightGBM"), min(peers["forest"], peers["boosting"])
        best = min(peers, key=peers.__getitem__)
        ratios.append(own["geotiny"] / np.array([reference, trees, peers[best]]))
        errors = [f"{rmse:.4g}" for rmse in (own["geotiny"], reference, trees, peers[best])]
        costs = [f"{own[name]:,.0f}" for name in ("bytes", "cost", "seconds")]
        rows.append([path.name.partition(".")[0], *errors, best, *costs])
    rows.append(["geotiny's ratio", "", *(f"{ratio:.3f}" for ratio in gmean(ratios)), *[""] * 4])
    header = ["Table", "geotiny, 2 KB", "LightGBM", "Peers' trees, 16 KB", "Best peer, 16 KB"]
    print_table([*header, "Family", "Bytes", "Instructions", "CPU s"], rows)


if __name__ == "__main__":
    main()
