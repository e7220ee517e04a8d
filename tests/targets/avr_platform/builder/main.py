"""Links and uploads as PlatformIO's own AVR platform does, with the tools on PATH."""

from SCons.Script import Default, DefaultEnvironment

env = DefaultEnvironment()
env.Replace(
    AR="avr-gcc-ar",
    CC="avr-gcc",
    CXX="avr-g++",
    RANLIB="avr-gcc-ranlib",
    PROGNAME="firmware",
    PROGSUFFIX=".elf",
    SIZECHECKCMD="avr-size -A -d $SOURCES",
    SIZEPROGREGEXP=r"^\.(?:text|data)\s+(\d+)",
    SIZEDATAREGEXP=r"^\.(?:data|bss|noinit)\s+(\d+)",
)
image = env.Command(
    "$BUILD_DIR/firmware.hex", env.BuildProgram(), "avr-objcopy -O ihex -R .eeprom $SOURCE $TARGET"
)
env.Depends(image, "checkprogsize")
avrdude = 'avrdude -p $BOARD_MCU -c $UPLOAD_PROTOCOL -b $UPLOAD_SPEED -P "$UPLOAD_PORT" -D -V'
env.AddPlatformTarget("upload", image, f"{avrdude} -U flash:w:$SOURCE:i")
Default(image)
