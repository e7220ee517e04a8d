"""The report, as a browser renders it."""

import html
import json
import os
import re
import subprocess

import numpy as np
import pytest
from msgspec.structs import replace
from random_models import generate_model
from synthetic_data import make_multilabel_data, make_rings
from toolchains import requires

import geotiny
from geotiny.model.tasks.classification import ClassificationMetrics
from geotiny.report.page import render_page

SCRIPT_LABEL = "<script>document.title = 'run'</script>"
LAYOUT_SCRIPT = """<script>
const sections = [...document.querySelectorAll("section[id]")];
document.body.dataset.layout = JSON.stringify({
  title: document.title,
  heights: Object.fromEntries(sections.map(s => [s.id, s.getBoundingClientRect().height])),
  marks: [...document.querySelectorAll("#view svg *")].filter(m => m.getBBox().height > 0).length,
  classes: [...document.querySelectorAll("#classes tbody th")].map(cell => cell.textContent),
  overflow: document.documentElement.scrollWidth > innerWidth,
  clipped: sections.filter(s => s.scrollWidth > s.clientWidth).length,
});
</script>"""


def measure_layout(text, directory):
    (directory / "report.html").write_text(
        text.replace("</body>", f"{LAYOUT_SCRIPT}</body>"), "utf-8"
    )
    command = ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
    command += ["--window-size=1100,900"]
    command += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [f"--user-data-dir={directory / 'profile'}", "--dump-dom", directory / "report.html"]
    dom = subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
    return json.loads(html.unescape(re.search(r'data-layout="(.*?)"', dom)[1]))


@requires("chromium")
@pytest.mark.parametrize("method", ["cda", "lssvm"])
def test_every_section_is_rendered_and_labels_are_escaped(method, tmp_path):
    X, y = make_rings(150)
    labels = np.array([SCRIPT_LABEL, "b & c", "é"])
    model = geotiny.GeotinyClassifier(method, assess=True).fit(X, labels[y]).model_
    layout = measure_layout(render_page(model, "m", model.summary.assessment), tmp_path)
    assert list(layout["heights"]) == [
        "provenance",
        "confusion",
        "classes",
        "trade-off",
        "view",
        "features",
        "boards",
    ]
    assert min(layout["heights"].values()) > 80
    assert layout["marks"] > 20
    assert layout["classes"] == labels.tolist()
    assert (layout["title"], layout["overflow"]) == ("m: a geotiny model", False)


@requires("chromium")
def test_no_confusion_matrix_is_clipped(tmp_path):
    """The pages share one document, because starting the browser takes most of the time."""
    pages = []
    for class_count, label in (
        (4, "{}"),
        (6, "WALKING_DOWNSTAIRS_{}"),
        (14, "{}"),
        (60, "class {}"),
    ):
        labels = tuple(label.format(index) for index in range(class_count))
        model = generate_model("linear8", class_count=class_count)
        model = replace(model, task=replace(model.task, classes=labels))
        confusion = (np.eye(class_count, dtype=int) * 12_000 + 345).tolist()
        metrics = ClassificationMetrics(
            protocol="",
            rows=1,
            accuracy=1,
            balanced_accuracy=1,
            classes=labels,
            confusion=confusion,
        )
        pages.append(render_page(model, "m", metrics))
    assert ["<rect" in page for page in pages] == [False, False, False, True]
    assert "1. WALKING_DOWNSTAIRS_0" in pages[1]
    layout = measure_layout(
        "".join(page.replace("</body>", "") for page in pages) + "</body>", tmp_path
    )
    assert (layout["clipped"], layout["overflow"]) == (0, False)


def test_page_is_self_contained_and_ranks_informative_features_first():
    model = geotiny.integer_model(geotiny.LSSVM().fit(*make_rings(200)))
    text = render_page(model, "m", None)
    assert not re.search(r"src=|href=|url\(|@import", text)
    assert "no held-out score" in text
    assert {importance.column for importance in model.summary.diagnostics.importances[:2]} == {
        "x0",
        "x1",
    }


def test_multilabel_precision_is_shown():
    model = geotiny.GeotinyClassifier("lda", assess=True).fit(*make_multilabel_data()).model_
    _, false_positives, _, true_positives = model.summary.assessment.confusion[1]
    assert f"<td>{true_positives / (true_positives + false_positives):.1%}</td>" in render_page(
        model, "m", model.summary.assessment
    )
