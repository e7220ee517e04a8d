"""Escaping of users' text, and validation of names and headers, in the generated C."""

import subprocess

import pytest
from msgspec.structs import replace
from random_models import generate_model

from geotiny import GeotinyError
from geotiny.codegen.c import generate_c_sources
from geotiny.model import Column

SPECIAL_TEXTS = (
    'say "hi"',
    "*/ int x; /*",
    "back\\",
    "é\u202e7",
    "int",
    "??/",
    "a\nb",
    "A B",
    "a-b",
    "{{ 1 }}",
    "%s",
    "",
)
CALLER_SOURCE = (
    '#include "a.h"\n#include "b.h"\nint predict_with_b(const float *x) { return b_predict(x); }\n'
)
MAIN_SOURCE = """
#include <stdio.h>
#include "a.h"
#include "a.h"
int main(void) {
    char text[A_LABEL_SIZE];
    for (int i = -1; i <= A_NUM_CLASSES; i++) printf("%s|%s|", a_label(i), a_copy_label(i, text));
    return A_FEATURE_INT - 4;
}
"""


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]])
def test_special_text_round_trips_in_two_models_and_two_translation_units(compiler, tmp_path):
    model = generate_model(
        "linear8", feature_count=len(SPECIAL_TEXTS), class_count=len(SPECIAL_TEXTS)
    )
    model = replace(
        model,
        task=replace(model.task, classes=SPECIAL_TEXTS),
        columns=tuple(Column(name, SPECIAL_TEXTS) for name in SPECIAL_TEXTS),
    )
    sources = (
        generate_c_sources(model, "a")
        | generate_c_sources(model, "b")
        | {"1.c": CALLER_SOURCE, "2.c": MAIN_SOURCE}
    )
    for name, source in sources.items():
        (tmp_path / name).write_text(source, encoding="utf-8")
    command = [*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "a.c", "b.c", "1.c", "2.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    output = subprocess.check_output(tmp_path / "a.out").decode()
    assert output == "".join(f"{label}|{label}|" for label in ("", *SPECIAL_TEXTS, ""))


@pytest.mark.parametrize("name", ["", "2fast", "my model", "../x", "stdint", "gt_dot", "main"])
def test_invalid_c_name_is_rejected(name):
    with pytest.raises(GeotinyError, match="name"):
        generate_c_sources(generate_model("linear8"), name)


def test_header_of_another_model_does_not_compile(tmp_path):
    """The models have the same shape, so only their fingerprints distinguish the headers."""
    sources, other_sources = (
        generate_c_sources(generate_model("linear8", seed, feature_count=4, class_count=3), "model")
        for seed in (0, 1)
    )

    def compile_with_header(header):
        for name, source in (sources | {"model.h": header}).items():
            (tmp_path / name).write_text(source)
        return subprocess.run(["cc", "-c", "model.c"], cwd=tmp_path, capture_output=True, text=True)

    assert compile_with_header(sources["model.h"]).returncode == 0
    process = compile_with_header(other_sources["model.h"])
    assert process.returncode != 0
    assert "model.h and model.c are from different models" in process.stderr
