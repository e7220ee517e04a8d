"""Write calibration.csv: generated, not measured, readings of a pressure sensor.

The bridge is nonlinear, and its gain and offset drift with temperature.
"""

import numpy as np

rng = np.random.default_rng(0)
pressure_kpa, temperature_c = rng.uniform(0, 1000, 600), rng.uniform(-20, 85, 600)
load, drift = pressure_kpa / 1000, (temperature_c - 25) / 60
span = 42_000 * (1 - 0.12 * drift + 0.02 * drift**2)
bridge = 9_000 + 1_500 * drift + span * np.tanh(0.8 * load) / np.tanh(0.8)
thermistor = 65_535 / (1 + np.exp(3_400 * (1 / (temperature_c + 273.15) - 1 / 305)))
np.savetxt(
    "calibration.csv",
    np.column_stack([bridge, thermistor, pressure_kpa]),
    fmt=["%.0f", "%.0f", "%.3f"],
    delimiter=",",
    header="bridge,thermistor,pressure_kpa",
    comments="",
)
