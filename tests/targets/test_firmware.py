import random
import re
import subprocess
from decimal import Decimal, localcontext
from fractions import Fraction
from importlib.resources import files
from pathlib import Path

import msgspec
import numpy as np
import pytest
from fake_boards import SANITIZER_FLAGS, build_console
from random_models import generate_model
from toolchains import requires

from geotiny import export
from geotiny.model.inference import run_inference
from geotiny.model.test_vectors import generate_test_inputs

BLANK_LINE, HANDSHAKE_REQUEST, DECIMAL_ROW, HEX_ROW, INVALID_COUNT, INVALID_VALUE = range(2, 8)
NAN, INFINITY, SIGN = 0x7FC00000, 0x7F800000, 0x80000000
NUMBER_PATTERN = re.compile(rb"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


@pytest.fixture(scope="module")
def parse_lines(tmp_path_factory):
    program = tmp_path_factory.mktemp("parser") / "parser"
    source, headers = (
        Path(__file__).with_name("row_parser.c"),
        files("geotiny.targets") / "firmware",
    )
    subprocess.run(
        ["cc", "-O1", *SANITIZER_FLAGS, "-I", headers, source, "-o", program], check=True
    )

    def parse_lines(lines, capacity):
        text = b"".join(line + b"\n" for line in lines)
        process = subprocess.run(
            [program, str(capacity)], input=text, capture_output=True, check=True
        )
        return [tuple(map(int, line.split())) for line in process.stdout.splitlines()]

    return parse_lines


def get_float_bits(*values):
    return tuple(np.array(values, np.float32).view(np.uint32).tolist())


def compute_nearest_float_bits(text):
    """Return the correctly rounded float32 bits of `text`, computed in exact arithmetic."""
    mantissa, _, power = text.decode().lower().partition("e")
    value = abs(Fraction(Decimal(mantissa))) * Fraction(10) ** max(-400, min(400, int(power or 0)))
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent = max(-126, exponent - (value < Fraction(2) ** exponent)) if value else -126
    magnitude = (exponent + 126 << 23) + round(value / Fraction(2) ** (exponent - 23))
    return min(magnitude, INFINITY) | SIGN * text.startswith(b"-")


def test_decimals_round_to_nearest_float(parse_lines):
    rng = np.random.default_rng(0)
    floats = rng.integers(0, INFINITY - 1, 3000, np.uint32)
    low, high = floats.view(np.float32).tolist(), (floats + 1).view(np.float32).tolist()
    texts = [f"{value:.{rng.integers(0, 25)}e}" for value in low]
    texts += [f"{value:.{rng.integers(0, 9)}f}" for value in rng.normal(0, 300, 3000)]
    with localcontext(prec=19):
        texts += [str((Decimal(a) + Decimal(b)) / 2) for a, b in zip(low, high, strict=True)]
    texts += [f"{2**24 + odd}{suffix}" for odd in (1, 3) for suffix in ("", "." + "0" * 40 + "1")]
    texts += ["3.4028235e38", "3.4028236e38", "1e39", "7e-46", "8e-46", "1.17549435e-38", "-0"]
    texts += ["0e99999", "1e99999", "1e-99999", "9" * 300, "0." + "0" * 300 + "1e301", ".5", "5."]
    lines = [text.encode() for text in texts]
    assert parse_lines(lines, 1) == [
        (DECIMAL_ROW, 1, compute_nearest_float_bits(line)) for line in lines
    ]


def test_row_syntax_variants(parse_lines):
    row = (DECIMAL_ROW, 3, *get_float_bits(1, -2.5, 300))
    variants = [
        b"1,-2.5,3e2",
        b" 1 , -2.5 ; +300 ",
        b"1\t-2.5\t3E+2",
        b"1 -2.5  300,",
        b"1,-2&.5,300",
    ]
    assert parse_lines(variants, 3) == [row] * len(variants)
    missing = [b"1,,3", b"1, NaN, 3", b"1 ? 3"]
    assert parse_lines(missing, 3) == [
        (DECIMAL_ROW, 3, *get_float_bits(1), NAN, *get_float_bits(3))
    ] * len(missing)
    assert parse_lines([b",inf,", b"=00000001 FFffffff 0", b"=00000001 ffffffff 80000000"], 3) == [
        (DECIMAL_ROW, 3, NAN, INFINITY, NAN),
        (INVALID_VALUE, 1),
        (HEX_ROW, 3, 1, 0xFFFFFFFF, SIGN),
    ]
    assert parse_lines(
        [b"?", b"  \r", b"1 2", b"1 2 3 4", b"1,12.5-3.25,3", b"1," * 70_000], 3
    ) == [
        *[
            (HANDSHAKE_REQUEST, 1),
            (BLANK_LINE, 0),
            (BLANK_LINE, 0),
            (INVALID_COUNT, 2),
            (INVALID_COUNT, 4),
        ],
        *[(INVALID_VALUE, 1), (INVALID_COUNT, 65_535)],
    ]


def test_fuzzed_values_are_accepted_only_if_numeric(parse_lines):
    rng = random.Random(0)
    fragments = [*b"0 1 7 99 . . - + e E nan inf ? n a x \x00 \xff : /".split(b" ")]
    words = {b"nan": NAN, b"inf": INFINITY, b"?": NAN}
    lines = [b"".join(rng.choices(fragments, k=rng.randint(1, 6))) for _ in range(20_000)]

    def get_expected_event(text):
        if NUMBER_PATTERN.fullmatch(text):
            return (DECIMAL_ROW, 2, 0, compute_nearest_float_bits(text))
        if (word := re.sub(rb"^[+-]", b"", text).lower()) in words:
            return (DECIMAL_ROW, 2, 0, words[word] | SIGN * text.startswith(b"-"))
        return (INVALID_VALUE, 1)

    assert parse_lines([b"0," + line for line in lines], 2) == list(map(get_expected_event, lines))


def test_noise_does_not_corrupt_next_row(parse_lines):
    rng = random.Random(1)
    alphabet = (
        bytes(byte for byte in range(256) if byte not in b"\r\n") + b"0123456789,.e-= &?" * 60
    )
    noise = [bytes(rng.choices(alphabet, k=rng.randint(0, 40))) for _ in range(10_000)]
    results = parse_lines([line for noise_line in noise for line in (noise_line, b"1,2")], 2)
    assert results[1::2] == [(DECIMAL_ROW, 2, *get_float_bits(1, 2))] * len(noise)


@pytest.mark.parametrize("kind", ["gaussian8", "linear4"], ids=["rejection", "multilabel"])
def test_decimal_rows_print_label_and_confidence(kind, tmp_path):
    model = generate_model(kind, feature_count=6, class_count=3)
    task = msgspec.structs.replace(model.task, classes=('a "b" */', "caf\xe9 %s", "int\\"))
    model = msgspec.structs.replace(model, task=task)
    rows = generate_test_inputs(model, 60)
    result = run_inference(model, rows)
    tenths = np.floor(model.task.compute_probabilities(result.scores) * 1000 + 0.5)
    expected = []
    for prediction, row_tenths in zip(result.predictions, tenths, strict=True):
        present = [
            index
            for index in range(3)
            if (prediction >> index & 1 if model.task.is_multilabel else prediction == index)
        ]
        expected.append(
            " ".join(f"{model.classes[index]} {row_tenths[index] / 10}%" for index in present)
        )
    assert "" in expected and len(set(expected)) > 2

    text = "".join(", ".join(map(str, row)) + "\r\n" for row in rows) + "1,2\nx\n"
    program = build_console(model, tmp_path)
    process = subprocess.run(program, input=text.encode(), capture_output=True, check=True)
    _, handshake, *result_lines, count_error, value_error = process.stdout.decode().splitlines()
    assert handshake.endswith("model: send 6 values a line")
    assert [re.sub(r" in \d+ us$", "", line) for line in result_lines] == [
        line or "(none)" for line in expected
    ]
    assert (count_error, value_error) == (
        "error: 2 values, not 6",
        "error: 0 values, then no number",
    )


COMPILERS = [
    "gcc",
    "clang-22",
    "avr-gcc -mmcu=atmega328p",
    "arm-none-eabi-gcc -mcpu=cortex-m0 -mthumb",
    "riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 --specs=picolibc.specs",
]


@pytest.mark.parametrize(
    "compiler", [pytest.param(line, marks=requires(line.split()[0])) for line in COMPILERS]
)
def test_console_and_unit_test_compile_without_warnings(compiler, tmp_path):
    for kind in ("gaussian8", "linear4"):
        export(generate_model(kind), "host", kind, tmp_path)
    sources = [*tmp_path.glob("lib/*/*_console.c"), tmp_path / "test" / "linear4_test.c"]
    flags = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-Os", "-DLINEAR4_TEST"]
    for language in (["-std=c99"], ["-xc++", "-std=c++11"]):
        command = [*compiler.split(), *language, *flags, "-Ilib/linear4", "-c", *sources]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (process.returncode, process.stderr) == (0, "")
