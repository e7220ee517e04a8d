"""The tables of the headline benchmark, from its measurements."""

import numpy as np

from benchmarks.common import print_table

BUDGETS = [2048, 4096, 16384]
_LIKE_ACCURACY_MARGIN = 0.003


def find_best_peer(result: dict, budget: int, size: str = "flash") -> dict:
    eligible_peers = [peer for peer in result["peers"] if peer[size] and peer[size] <= budget]
    return max(
        eligible_peers, key=lambda peer: peer["accuracy"], default={"accuracy": np.nan, "kind": ""}
    )


def find_quickest_peer(result: dict, core: str, kinds: tuple[str, ...]) -> dict | None:
    """The quickest with an accuracy like geotiny's at 2KB or, failing that, like the best's."""
    peers = [peer for peer in result["peers"] if peer["kind"] in kinds and peer[core]]
    best_accuracy = max((peer["accuracy"] for peer in peers), default=0)
    min_accuracy = min(result["geotiny"][0]["accuracy"], best_accuracy) - _LIKE_ACCURACY_MARGIN
    accurate_peers = (peer for peer in peers if peer["accuracy"] >= min_accuracy)
    return min(accurate_peers, key=lambda peer: peer[core], default=None)


def get_linear_peer(result: dict) -> dict:
    return next(peer for peer in result["peers"] if peer["kind"] == "linear")


def print_accuracy_table(results: list[dict], held_out_sets: tuple[str, ...]) -> None:
    def list_accuracies(result: dict) -> list[float]:
        return [
            *(entry["accuracy"] for entry in result["geotiny"]),
            *(find_best_peer(result, budget)["accuracy"] for budget in (BUDGETS[0], BUDGETS[-1])),
            find_best_peer(result, BUDGETS[0], "ideal")["accuracy"],
            *result["ceilings"],
        ]

    def format_row(name: str, values: np.ndarray, flash: object = "", kind: str = "") -> list:
        cells = [f"{100 * value:.2f}" for value in values]
        return [name, flash, *cells[:5], kind, *cells[5:]]

    header = ["Set (classes)", "Bytes at 2KB", *(f"geotiny {size // 1024}KB" for size in BUDGETS)]
    header += ["Best peer 2KB", "Best peer 16KB", "which", "Ideal MLP 2KB", "LightGBM", "SVC"]
    rows = [
        format_row(
            f"{r['name']} ({r['classes']})" + " †" * (r["name"] in held_out_sets),
            list_accuracies(r),
            r["geotiny"][0]["flash"],
            find_best_peer(r, BUDGETS[-1])["kind"],
        )
        for r in results
    ]
    held_out_results = [result for result in results if result["name"] in held_out_sets]
    for title, subset in ("**Mean**", results), ("**Mean of †**", held_out_results):
        if subset:
            rows.append(format_row(title, np.mean([*map(list_accuracies, subset)], axis=0)))
    print_table(header, rows)


def _get_cost(model: dict | None, core: str) -> float:
    return (model and model[core]) or np.nan


def _print_costs(header: list[str], names: list[str], costs: list[list], notes: list[list]) -> None:
    """Each pair of costs is followed by its ratio, and the table by the geometric means."""

    def format_cells(values: np.ndarray) -> list[str]:
        pairs = zip(values, [",.0f", ",.0f", ".1f"] * len(values), strict=False)
        return ["" if np.isnan(value) else format(value, form) for value, form in pairs]

    pairs = np.array(costs, float).reshape(len(names), -1, 2)
    values = np.dstack([pairs, pairs[..., 1] / pairs[..., 0]]).reshape(len(names), -1)
    rows = [[n, *format_cells(x), *note] for n, x, note in zip(names, values, notes, strict=True)]
    means = format_cells(np.exp(np.nanmean(np.log(values), axis=0)))
    print_table(header, [*rows, ["**Geometric mean**", *means, *[""] * len(notes[0])]])


def print_speed_table(results: list[dict], core: str, unit: str, kinds: tuple[str, ...]) -> None:
    costs, notes = [], []
    for result in results:
        model, peer = result["geotiny"][0], find_quickest_peer(result, core, kinds)
        costs.append([_get_cost(model, core), _get_cost(peer, core)])
        text = peer and f"{peer['kind']}, {peer['flash']:,} bytes, {100 * peer['accuracy']:.2f}%"
        notes.append([text or "none fits", *[model["architecture"]] * (core != "avr")])
    header = [unit, "geotiny 2KB", "Peer", "ratio", "The peer", "The model"][: 4 + len(notes[0])]
    _print_costs(header, [result["name"] for result in results], costs, notes)


def print_linear_table(results: list[dict]) -> None:
    costs = [
        [
            _get_cost(m, core)
            for core in ("cortex-m0", "avr")
            for m in (r["cda"], get_linear_peer(r))
        ]
        for r in results
    ]
    header = ["", "cda, Cortex-M0", "m2cgen", "ratio", "cda, Uno", "m2cgen", "ratio"]
    _print_costs(header, [result["name"] for result in results], costs, [[]] * len(results))
    accuracies = [[m["accuracy"] for m in (get_linear_peer(r), r["cda"])] for r in results]
    means = [f"{mean:.2%}" for mean in np.mean(accuracies, axis=0)]
    print_table(["", "m2cgen linear", "cda"], [["Mean accuracy", *means]])
