"""The headers that an Arduino core finds through the include path, where NAME.h precedes them."""

_C_LIBRARY_HEADERS = "alloca assert ctype errno float inttypes unistd"
_MBED_HEADERS = f"{_C_LIBRARY_HEADERS} cmsis device mbed objects"
_HEADERS_BY_PLATFORM = {
    "ststm32": (
        f"{_C_LIBRARY_HEADERS} analog backup bootloader clock core_callback digital_io dwt "
        "hw_config interrupt lock_resource otp pinconfig pinmap stm32_def timer uart variant"
    ),
    "espressif32": f"{_C_LIBRARY_HEADERS} sdkconfig",
    "espressif8266": f"{_C_LIBRARY_HEADERS} c_types",
    "nordicnrf52": f"{_MBED_HEADERS} nrf variant",
    "raspberrypi": f"{_MBED_HEADERS} pico",
    "atmelsam": f"{_C_LIBRARY_HEADERS} sam variant",
    "atmelavr": "ctype inttypes",
}


def find_conflicting_platforms(name: str) -> list[str]:
    """Return the PlatformIO platforms whose Arduino core includes a header called `name`.h."""
    # Some file systems ignore case.
    return [
        platform
        for platform, headers in _HEADERS_BY_PLATFORM.items()
        if name.lower() in (*headers.split(), "pins_arduino")
    ]
