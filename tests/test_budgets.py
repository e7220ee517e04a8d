"""A budget without a target holds on every board that the model can be exported to."""

import numpy as np
import pytest
from cores import get_core_params

from geotiny import GeotinyClassifier, GeotinyError
from geotiny.model.footprint import estimate_footprint
from geotiny.targets.emulation import simulate

RNG = np.random.default_rng(0)
Y = np.arange(600) % 8
X = RNG.normal(size=(600, 60)) + RNG.normal(size=(8, 60))[Y]


@pytest.fixture(scope="module")
def model():
    return GeotinyClassifier("lda", flash="2KB").fit(X, Y).model_


@pytest.mark.parametrize("core", get_core_params("avr", "avr-mega", "xtensa-lx6", "xtensa-lx106"))
def test_the_budget_holds_on_the_cores_with_the_largest_code(model, core):
    assert estimate_footprint(model, core).flash <= 2048
    assert simulate(model, X[:2], core).flash_bytes <= 2048


def test_a_board_that_the_budget_cannot_hold_on_is_named_and_refused(tmp_path):
    classifier = GeotinyClassifier("lda", flash=800).fit(X[:, :6], Y)
    assert "too small to hold on uno, nano, mega" in classifier.model_.summary.notes[-1]
    classifier.export("esp32", path=tmp_path / "esp32")
    with pytest.raises(GeotinyError, match=r"over its budget of 800.*--target uno"):
        classifier.export("uno", path=tmp_path / "uno")


def test_a_window_state_is_not_charged_to_the_stack_in_training():
    recordings = np.repeat(np.arange(8), 4096)
    samples = RNG.normal(size=(len(recordings), 1)) * (1 + recordings[:, None] % 2)
    classifier = GeotinyClassifier("lda", window=2048, target="esp8266")
    size = estimate_footprint(classifier.fit(samples, recordings % 2, recordings=recordings).model_)
    assert size.state == 4098
