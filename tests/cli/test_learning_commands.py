import json

import numpy as np
import polars as pl
import pytest

import geotiny

CENTRES = np.random.default_rng(0).normal(0, 3, (4, 6))


def write_rows(path, labels, count, drift=0, seed=0):
    y = np.repeat(labels, count)
    X = CENTRES[y] + np.random.default_rng(seed).normal(drift, 0.7, (len(y), 6))
    names = np.array(["idle", "walk", "run", "climb"])[y]
    pl.DataFrame(X, list("abcdef")).with_columns(label=names).sample(
        fraction=1, shuffle=True, seed=0
    ).write_csv(path)


def test_adapt_follows_drift_and_adds_a_class(run_cli):
    drift = CENTRES[1] - CENTRES[0]
    write_rows("train.csv", [0, 1, 2], 150)
    write_rows("few.csv", [0, 1, 2, 3], 5, drift, seed=1)
    write_rows("later.csv", [0, 1, 2, 3], 50, drift, seed=2)
    trained = json.loads(
        run_cli("train train.csv --extra-classes 1 --flash 4KB -t pico --jobs 1 --json").out
    )
    assert trained["accuracy"] > 0.98 and trained["learner_bytes"] <= 512
    assert json.loads(run_cli("evaluate later.csv --json").out)["accuracy"] < 0.55

    assert "New class climb, with index 3" in run_cli("adapt few.csv -o new.geotiny").out
    assert json.loads(run_cli("evaluate later.csv -m new.geotiny --json").out)["accuracy"] > 0.8
    run_cli("adapt few.csv --from-scratch -o x.geotiny")  # idle is now where walk was
    assert json.loads(run_cli("evaluate later.csv -m x.geotiny --json").out)["accuracy"] > 0.97
    info = json.loads(run_cli("info -m new.geotiny --json").out)
    assert info["accuracy"] is None and info["flash_bytes"] <= 4096
    run_cli("report -m new.geotiny")
    simulated = json.loads(run_cli("simulate later.csv -m new.geotiny --json").out)
    assert simulated["mismatches"] == 0 and simulated["learning"]["updates"] > 200

    few = pl.read_csv("few.csv")
    classifier = geotiny.load("model.geotiny")
    for rows in few[:7], few[7:]:
        classifier.partial_fit(rows.drop("label").to_numpy(), rows["label"])
    assert classifier.classes_.tolist() == ["idle", "run", "walk", "climb"]
    classifier.save("python.geotiny")
    assert json.loads(run_cli("info -m python.geotiny --json").out) == info

    few.with_columns(label=pl.lit("swim")).write_csv("swim.csv")
    assert "larger --extra-classes" in run_cli("adapt swim.csv -m new.geotiny -o x.geotiny", 1).err
    assert "does not apply" in run_cli("adapt few.csv --sensitivity 5 -o x.geotiny", 1).err
    assert "not a model" in run_cli("adapt few.csv -o later.csv", 1).err
    assert "before it was adapted" in run_cli("export -t onnx -m new.geotiny", 1).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--learnable --reject 0.05", "--reject is calibrated for a frozen model"),
        ("--learnable --method cda", "Drop --method"),
        ("--learnable --method tree", "Drop --method"),
        ("--extra-classes -1", "--extra-classes must be an integer of 0 or more; got -1"),
        ("--extra-classes 99", "at most 100 classes"),
        ("--learnable --flash 900 -t pico", "the smallest needs --flash"),
        ("--extra-classes 1 --task anomaly --normal idle", "does not apply"),
    ],
)
def test_invalid_options_are_refused(run_cli, options, message):
    write_rows("train.csv", [0, 1], 30)
    assert message in run_cli(f"train train.csv --jobs 1 {options}", 1).err


def test_frozen_model_refuses_to_learn(run_cli):
    write_rows("train.csv", [0, 1], 30)
    run_cli("train train.csv --method cda --jobs 1")
    assert "Train it again with --learnable" in run_cli("adapt train.csv -o x.geotiny", 1).err
    assert not hasattr(geotiny.load("model.geotiny"), "partial_fit")
