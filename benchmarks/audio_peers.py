"""One frame of geotiny's log-mel cepstrum beside CMSIS-DSP's Q15 MFCC, on a Cortex-M0.

Both take 256 samples at 8 kHz to 16 mel bands and 11 coefficients. CMSIS-DSP gets constant
instances, and only the part of its real-FFT tables that this length reads.
"""

import argparse
from importlib.resources import files
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from geotiny.model.log_mel import LogMel
from geotiny.targets.emulation.measurement import measure_function

MEL = LogMel.from_rate(8_000, 8, 16, 8, coefficient_count=11)
CMSIS_FILES = {
    "TransformFunctions": "mfcc_q15 rfft_q15 cfft_q15 cfft_radix4_q15 bitreversal bitreversal2",
    "BasicMathFunctions": "mult_q15 scale_q15 scale_q31 dot_prod_q15 offset_q31 shift_q31 "
    "shift_q15 abs_q15",
    "FastMathFunctions": "divide_q15 vlog_q31 sqrt_q31",
    "StatisticsFunctions": "absmax_q15",
    "ComplexMathFunctions": "cmplx_mag_q15",
    "MatrixFunctions": "mat_vec_mult_q15",
    "CommonTables": "common_tables const_structs",
}
# Both transforms overwrite their input, which is the harness's row.
CMSIS_ENTRY = """
#include "arm_const_structs.h"
static const arm_mfcc_instance_q15 mfcc = {
    dct, filters, window, positions, lengths, 256, 16, 11,
#ifdef ARM_MFCC_USE_CFFT
    {256, twiddleCoef_256_q15, armBitRevIndexTable_fixed_256,
     ARMBITREVINDEXTABLE_FIXED_256_TABLE_LENGTH}
#else
    {256, 0, 1, 1, real_a, real_b, &arm_cfft_sR_q15_len128}
#endif
};
int compute_frame(const float *row) {
    q31_t scratch[256];
    q15_t coefficients[11];
    arm_mfcc_q15(&mfcc, (q15_t *)row, coefficients, scratch);
    return coefficients[1];
}
"""
GEOTINY_ENTRY = f"""
int compute_frame(const float *row) {{
    const gt_address cosine_blocks[] = {{GT_ADDRESS_OF(cosines)}};
    const gt_address interval_blocks[] = {{GT_ADDRESS_OF(intervals)}};
    const gt_log_mel mel = {{
        8, {{cosine_blocks, GT_ONE_BLOCK, 129, 2}}, GT_SIGNED(2, 0, 1),
        {{interval_blocks, GT_ONE_BLOCK, 17, 2}}, GT_UNSIGNED(1, 0, 0), GT_UNSIGNED(1, 1, 0),
        {MEL.edges[0]}, 8, 11}};
    int16_t bands[17];
    uint8_t channels[12];
    gt_compute_log_mel(&mel, (uint32_t *)row, bands, channels);
    __asm__ volatile("" : : "r"(channels) : "memory");
    return channels[2];
}}
"""


def format_array(declaration: str, values: np.ndarray) -> str:
    return f"static const {declaration}[] = {{{', '.join(map(str, np.ravel(values)))}}};\n"


def build_geotiny_sources() -> dict[str, str]:
    names = ("gt_log_mel.h", "gt_log.h", "gt_table.h", "gt_platform.h")
    sources = {name: files("geotiny.runtime").joinpath(name).read_text() for name in names}
    tables = MEL.build_tables()
    intervals = np.column_stack([field.values for field in tables["intervals"].fields.values()])
    source = '#include "gt_log_mel.h"\n' + format_array("uint8_t intervals", intervals)
    source += format_array("int16_t cosines", tables["cosines"].fields["cosine"].values)
    return sources | {"entry.c": source + GEOTINY_ENTRY}


def build_cmsis_sources(directory: Path) -> dict[str, str]:
    sources = {
        f"{name}.c": (directory / "Source" / group / f"arm_{name}.c").read_text()
        for group, names in CMSIS_FILES.items()
        for name in names.split()
    }
    triangles = [MEL.edges[index : index + 3] for index in range(MEL.band_count)]
    filters = [np.interp(np.arange(t[0] + 1, t[2]), t, [0, 1, 0]) for t in triangles]
    angles = 2 * np.pi * np.arange(128) / 256
    q15_tables = {
        "dct": np.cos(np.pi / 16 * np.outer(np.arange(11), np.arange(16) + 0.5)) / np.sqrt(8),
        "filters": np.concatenate(filters),
        "window": np.hamming(256),
        "real_a": np.column_stack([1 - np.sin(angles), -np.cos(angles)]) / 2,
        "real_b": np.column_stack([1 + np.sin(angles), np.cos(angles)]) / 2,
    }
    source = '#include "arm_math.h"\n'
    for name, values in q15_tables.items():
        source += format_array(f"q15_t {name}", np.rint(values * 32_767).astype(int))
    source += format_array("uint32_t positions", MEL.edges[:-2] + 1)
    source += format_array("uint32_t lengths", np.array(list(map(len, filters))))
    return sources | {"entry.c": source + CMSIS_ENTRY}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cmsis", type=Path, help="CMSIS-DSP's directory, with Source and Include")
    directory = parser.parse_args().cmsis.resolve()
    frames = np.random.default_rng(0).normal(0, 2_000, (20, 256)).astype(np.int16).view(np.float32)
    flags = ["-D__GNUC_PYTHON__", f"-I{directory}/Include", f"-I{directory}/PrivateInclude"]
    cmsis = build_cmsis_sources(directory)
    builds = [
        ("geotiny", build_geotiny_sources(), [], "-Os"),
        ("CMSIS-DSP, real FFT", cmsis, flags, "-Os"),
        ("CMSIS-DSP, real FFT", cmsis, [*flags, "-DARM_MATH_LOOPUNROLL"], "-O3"),
        ("CMSIS-DSP, complex FFT", cmsis, [*flags, "-DARM_MFCC_USE_CFFT"], "-Os"),
    ]

    def measure_build(name: str, sources: dict, flags: list[str], level: str) -> list[str]:
        result = measure_function(sources, "compute_frame", frames, "cortex-m0", flags, level)
        sizes = (result.flash_bytes, result.ram_bytes, result.mean_cost)
        return [f"{name}, {level}", *(f"{size:,.0f}" for size in sizes)]

    header = ["Code", "Flash", "RAM beside the frame", "Instructions a frame"]
    print_table(header, (measure_build(*build) for build in builds))


if __name__ == "__main__":
    main()
