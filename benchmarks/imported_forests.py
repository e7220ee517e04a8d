"""One fitted random forest, exported by geotiny and by emlearn, on a Cortex-M0."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import geotiny
from benchmarks.common import build_parser, load_pmlb, print_table
from benchmarks.peers import TIMED_ROW_COUNT, Peer, add_emlearn_headers, emlearn
from geotiny.codegen.c import generate_c_sources
from geotiny.model.inference import run_inference
from geotiny.targets.emulation import measure_function

NAMES = ("wdbc", "vehicle", "segmentation", "satimage", "pendigits", "car_evaluation")
MAX_TRAINING_ROW_COUNT = 2_000


def measure_forests(data_directory: Path, name: str) -> Iterator[list[object]]:
    X, labels = load_pmlb(data_directory, name)
    X_train, X_test, y_train, _ = train_test_split(
        X, np.unique(labels, return_inverse=True)[1], test_size=0.4, random_state=0
    )
    X_train, y_train = X_train[:MAX_TRAINING_ROW_COUNT], y_train[:MAX_TRAINING_ROW_COUNT]
    # emlearn's forests take int16, and are not charged for this scaling.
    scaler = MinMaxScaler((-16_000, 16_000), clip=True).fit(X_train)
    train, test = (scaler.transform(rows).round().astype(np.int16) for rows in (X_train, X_test))
    packed = np.ascontiguousarray(np.pad(test, ((0, 0), (0, test.shape[1] % 2)))).view(np.float32)
    entry = f"int peer(const float *x) {{ return m_predict((const int16_t *)x, {X.shape[1]}); }}"
    for max_depth in (5, None):
        forest = RandomForestClassifier(10, max_depth=max_depth, random_state=0).fit(train, y_train)
        pipeline = make_pipeline(scaler, forest)
        model = geotiny.integer_model(pipeline, X=X_train)
        sources = generate_c_sources(model, "model")
        ours = measure_function(sources, "model_predict", X_test[:TIMED_ROW_COUNT], "cortex-m0")
        agreement = np.mean(run_inference(model, X_test).predictions == pipeline.predict(X_test))
        peers = [
            Peer(form, add_emlearn_headers(code, entry), packed, forest.predict(test))
            for form in ("inline", "loadable")
            for code in [emlearn.convert(forest, method=form).save(name="m")]
        ]
        peer = min(peers, key=lambda peer: peer.flash)
        yield [
            *(name, max_depth or "any", f"{ours.flash_bytes:,}", f"{peer.flash:,} ({peer.kind})"),
            *(f"{ours.mean_cost:,.0f}", f"{peer.measure_cost('cortex-m0'):,.0f}"),
            *(f"{agreement:.1%}", f"{peer.accuracy:.1%}"),
        ]


def main() -> None:
    data_directory = build_parser(__doc__).parse_args().data
    header = ["Data set", "Depth"]
    for quantity in ("Bytes", "Instructions", "Agreement"):
        header += [f"{quantity}, geotiny", f"{quantity}, emlearn"]
    print_table(header, (row for name in NAMES for row in measure_forests(data_directory, name)))


if __name__ == "__main__":
    main()
