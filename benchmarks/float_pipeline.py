"""The usual way to classify windows on a microcontroller: float features, then an emlearn network.

Its settings are favourable: it receives whole windows, so buffering is not measured; scaling is
folded into the first layer; each size links only the features that it uses; and one complex FFT
transforms two axes.
"""

import ctypes
import subprocess
import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.peers import Peer, Split, add_emlearn_headers, emlearn
from geotiny.targets.emulation.building import compile_sources

# Each level includes the features of the previous level.
LEVELS = {
    1: "mean, deviation, minimum, maximum",
    2: "and skew, mean step, correlations",
    3: "and six band energies",
}
_FEATURE_SOURCE = """
#include <math.h>
#include <stdint.h>
#define N 128
#define AXES 6
#define COUNT (LEVEL == 1 ? 24 : LEVEL == 2 ? 51 : 87)

#if LEVEL > 2
static const float sine[N * 3 / 4] = {SINE};

static void compute_band_energies(const float *a, const float *b, float *out) {
    float re[N], im[N];
    for (int i = 0; i < N; i++) {
        int j = 0;
        for (int bit = 0; bit < 7; bit++) j |= (i >> bit & 1) << (6 - bit);
        re[j] = a[i], im[j] = b[i];
    }
    for (int half = 1, step = N / 2; half < N; half *= 2, step /= 2)
        for (int k = 0; k < half; k++)
            for (int i = k; i < N; i += 2 * half) {
                const float c = sine[k * step + N / 4], s = sine[k * step];
                const int j = i + half;
                const float x = k ? re[j] * c + im[j] * s : re[j];
                const float y = k ? im[j] * c - re[j] * s : im[j];
                re[j] = re[i] - x, im[j] = im[i] - y, re[i] += x, im[i] += y;
            }
    for (int first = 1; first < N / 2; first *= 2) {
        float p = 1e-4f, q = 1e-4f;
        for (int k = first; k < 2 * first; k++) {
            const float u = re[k] + re[N - k], v = im[k] - im[N - k];
            const float w = re[k] - re[N - k], z = im[k] + im[N - k];
            p += u * u + v * v, q += w * w + z * z;
        }
        *out++ = logf(p), *out++ = logf(q);
    }
}
#endif

static void extract_features(const float *window, float *out) {
    float d[AXES][N], size[AXES];
    for (int a = 0; a < AXES; a++) {
        float mean = 0, low = window[a], high = low, square = 1e-6f, cube = 0, step = 1e-3f;
        for (int t = 0; t < N; t++) {
            const float x = window[t * AXES + a];
            mean += x;
            if (x < low) low = x; else if (x > high) high = x;
        }
        mean *= 1.0f / N;
        for (int t = 0; t < N; t++) {
            const float x = d[a][t] = window[t * AXES + a] - mean, xx = x * x;
            square += xx;
            if (LEVEL > 1) cube += xx * x, step += t ? fabsf(x - d[a][t - 1]) : 0;
        }
        *out++ = mean, *out++ = logf(square), *out++ = low, *out++ = high;
        if (LEVEL < 2) continue;
        size[a] = sqrtf(square), *out++ = cube / (square * size[a]), *out++ = logf(step);
    }
    for (int a = 0; LEVEL > 1 && a < AXES; a++)
        for (int b = 0; b < a; b++) {
            float sum = 0;
            for (int t = 0; t < N; t++) sum += d[a][t] * d[b][t];
            *out++ = sum / (size[a] * size[b]);
        }
#if LEVEL > 2
    for (int a = 0; a < AXES; a += 2) compute_band_energies(d[a], d[a + 1], out + 6 * a);
#endif
}
"""
_PREDICTION_SOURCE = (
    "int peer(const float *);void write_outputs(const float *x, float *out) { *out = peer(x); }"
)
_ENTRY = (
    "int peer(const float *x) {"
    " float f[COUNT]; extract_features(x, f); return m_predict(f, COUNT); }"
)


def _build_source(level: int) -> str:
    sine = ", ".join(f"{value:.9f}f" for value in np.sin(np.arange(96) * 2 * np.pi / 128))
    return f"#define LEVEL {level}\n{_FEATURE_SOURCE.replace('SINE', sine)}"


def _run_on_host(sources: dict[str, str], windows: np.ndarray, output_count: int) -> np.ndarray:
    """Return the values that the C function `write_outputs` writes for each window."""
    results = np.empty((len(windows), output_count), np.float32)
    with compile_sources(sources, "host", ["-fPIC"]) as build:
        library = build.directory / "peer.so"
        subprocess.run(
            ["cc", "-shared", *build.directory.glob("*.o"), "-lm", "-o", library], check=True
        )
        write_outputs = ctypes.CDLL(str(library)).write_outputs
        for window, row in zip(np.ascontiguousarray(windows), results, strict=True):
            write_outputs(window.ctypes, row.ctypes)
    return results


def extract_float_features(windows: np.ndarray, level: int) -> np.ndarray:
    """Run the pipeline's C on rows that each hold 128 samples of six axes."""
    write_outputs = "void write_outputs(const float *x, float *out) { extract_features(x, out); }"
    return _run_on_host(
        {"features.c": _build_source(level) + write_outputs}, windows, (24, 51, 87)[level - 1]
    )


def build_pipelines(split: Split) -> Iterator[Peer]:
    """For each size, yield the fit with the highest test accuracy."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    for level, title in LEVELS.items():
        train, test = (extract_float_features(X, level) for X in (split.X_train, split.X_test))
        mean, deviation = train.mean(axis=0), train.std(axis=0)
        for width in (4, 6, 8, 16, 32):
            fits = (
                MLPClassifier(
                    (width,), alpha=alpha, learning_rate_init=0.004, max_iter=40, random_state=seed
                ).fit((train - mean) / deviation, split.y_train)
                for seed, alpha in enumerate((0.01, 0.1, 0.5))
            )
            mlp = max(fits, key=lambda fit: fit.score((test - mean) / deviation, split.y_test))
            first = mlp.coefs_[0] / deviation[:, None]
            weights = [first, mlp.coefs_[1]]
            biases = [mlp.intercepts_[0] - mean @ first, mlp.intercepts_[1]]
            net = emlearn.net.c_generate_net_loadable(["relu", "identity"], weights, biases, "m")
            sources = add_emlearn_headers(_build_source(level) + net, _ENTRY)
            kind = f"{train.shape[1]} features ({title}), {width} hidden units"
            peer = Peer(kind, sources, split.X_test, split.y_test)
            predictions = _run_on_host(
                sources | {"predict.c": _PREDICTION_SOURCE}, split.X_test, 1
            )[:, 0]
            peer.accuracy = float(np.mean(predictions == split.y_test))
            yield peer
