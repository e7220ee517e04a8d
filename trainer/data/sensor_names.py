"""Sensor names in the names of files, directories and sheets."""

import re

_SENSOR = re.compile(
    r"(?<![^\W\d_])(?:(?:total|linear|user|raw)[ _-]?)?"
    r"(?:acc(?:el(?:erometer|eration)?)?|acelerometro|beschleunigung|gyr(?:o(?:s[ck]ope?)?)?"
    r"|mag(?:n|netometer)?|compass|barometer|gravity|orientation|location|gps|ppg|ecg|emg|eda"
    r"|temp(?:erature)?|humidity|pressure)"
    r"(?:[ _-]?(?:uncalibrated|raw|data))?(?![^\W\d_])",
    re.I,
)


def find_sensor_name(name: str) -> str | None:
    """Return the last sensor name in `name`, such as `Gyroscope` in `walk_2_Gyroscope`."""
    matches = _SENSOR.findall(name)
    return matches[-1] if matches else None
