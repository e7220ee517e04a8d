"""What the integer model loses to the floating-point one, in points of test accuracy."""

from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.common import build_parser, list_pmlb_names, load_pmlb, print_table
from geotiny import integer_model
from geotiny.model import inference
from geotiny.trainer.search.methods import METHODS, make_estimator


def distort_columns(X: np.ndarray, distortion: str) -> np.ndarray:
    """Rescale or offset the columns, or add outliers. The device receives float32."""
    rng = np.random.default_rng(0)
    spread = np.nanstd(X, axis=0) + 1e-9
    if distortion == "scales 10^9 apart":
        X = X * np.logspace(-4, 5, X.shape[1])
    elif distortion == "offset of 10^4 spreads":
        X = X + 1e4 * spread
    elif distortion == "1% outliers of 10^4 spreads":
        X = X + (rng.random(X.shape) < 0.01) * rng.choice([-1e4, 1e4], X.shape) * spread
    return X.astype(np.float32)


def measure_loss(
    data_directory: Path, name: str, method: str, distortion: str
) -> tuple[float, int]:
    """Return the loss of accuracy in percentage points, and in test rows."""
    X, y = load_pmlb(data_directory, name)
    X, X_test, y, y_test = train_test_split(
        distort_columns(X, distortion), y, test_size=0.25, random_state=0
    )
    estimator = make_estimator(method).fit(X, y)
    model = integer_model(estimator)
    predictions = model.task.decode_predictions(inference.run_inference(model, X_test))
    row_count = int((estimator.predict(X_test) == y_test).sum() - (predictions == y_test).sum())
    return 100 * row_count / len(y_test), row_count


def summarise_losses(data_directory: Path, method: str, distortion: str, names: list[str]) -> list:
    points, row_counts = np.array(
        [measure_loss(data_directory, name, method, distortion) for name in names]
    ).T
    worst = f"{points.max():.2f} ({names[points.argmax()]})"
    large_loss_count = int(((points > 1.5) & (row_counts > 1)).sum())
    return [method, distortion, len(names), f"{points.mean():.3f}", worst, large_loss_count]


def main() -> None:
    data_directory = build_parser(__doc__).parse_args().data
    all_names, small_names = list_pmlb_names(data_directory), list_pmlb_names(data_directory, 100)
    distortions = ("scales 10^9 apart", "offset of 10^4 spreads", "1% outliers of 10^4 spreads")
    runs = [
        ("cda", "as they are", all_names),
        *(("cda", distortion, small_names) for distortion in distortions),
    ]
    runs += [(method, "as they are", small_names[::2]) for method in METHODS if method != "cda"]
    print_table(
        ["Method", "Columns", "Sets", "Mean loss", "Worst", "Over 1.5 points and one row"],
        (summarise_losses(data_directory, *run) for run in runs),
    )


if __name__ == "__main__":
    main()
