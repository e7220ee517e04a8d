"""Debian's copy of the Arduino AVR core, built with the flags of PlatformIO's package."""

from SCons.Script import DefaultEnvironment

ARDUINO_ROOT = "/usr/share/arduino/hardware/arduino/avr"

env = DefaultEnvironment()
common_flags = ["-mmcu=$BOARD_MCU", "-Os", "-flto"]
env.Append(
    ASPPFLAGS=common_flags,
    CCFLAGS=[*common_flags, "-Wall", "-ffunction-sections", "-fdata-sections"],
    CFLAGS=["-std=gnu11"],
    CXXFLAGS=["-std=gnu++11", "-fno-exceptions", "-fno-threadsafe-statics", "-fpermissive"],
    CPPDEFINES=[
        "ARDUINO_ARCH_AVR",
        ("ARDUINO", 10808),
        ("F_CPU", "$BOARD_F_CPU"),
        ("DECIMAL_DIG", "__DECIMAL_DIG__"),
    ],
    CPPPATH=[
        f"{ARDUINO_ROOT}/cores/arduino",
        f"{ARDUINO_ROOT}/variants/{env.BoardConfig().get('build.variant')}",
    ],
    LINKFLAGS=[*common_flags, "-Wl,--gc-sections", "-fuse-linker-plugin"],
    LIBS=["m"],
)
env.Prepend(LIBS=[env.BuildLibrary("$BUILD_DIR/FrameworkArduino", f"{ARDUINO_ROOT}/cores/arduino")])
