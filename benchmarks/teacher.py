"""A small classifier's accuracy with and without a teacher."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import geotiny
from benchmarks.common import build_parser, load_pmlb, print_table, time_call

NAMES = ("pendigits", "satimage", "page_blocks", "churn")
TRAINING_ROW_COUNT = 400


def measure_accuracies(X: np.ndarray, y: np.ndarray) -> list[str]:
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, train_size=TRAINING_ROW_COUNT, stratify=y, random_state=0
    )
    network = make_pipeline(StandardScaler(), MLPClassifier(max_iter=1_000, random_state=0))
    members = [("network", network), ("trees", ExtraTreesClassifier(random_state=0))]
    teacher = VotingClassifier(members, voting="soft").fit(X_train, y_train)
    cells = [f"{teacher.score(X_test, y_test):.1%}"]
    for option in (None, teacher):
        student = geotiny.GeotinyClassifier(
            teacher=option, flash="1KB", target="pico", class_weight=None
        )
        _, seconds = time_call(lambda student=student: student.fit(X_train, y_train))
        agreement = student.score(X_test, teacher.predict(X_test))
        cells.append(f"{student.score(X_test, y_test):.1%}; {agreement:.1%}; {seconds:.0f} s")
    return cells


def main() -> None:
    data_directory = build_parser(__doc__).parse_args().data
    print_table(
        ["Data set", "Teacher", "Without it: accuracy; agreement; CPU time", "With it"],
        ([name, *measure_accuracies(*load_pmlb(data_directory, name))] for name in NAMES),
    )


if __name__ == "__main__":
    main()
