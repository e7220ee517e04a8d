/* The part of the Arduino API that an exported main.cpp uses, over board.c. */
#pragma once
#include <stdint.h>

extern "C" {
void setup(void), loop(void), enable_uart(void), write_uart(uint8_t byte);
int read_uart(void); /* -1 if no byte has arrived */
}

static struct {
    int next_byte;
    void begin(long) { enable_uart(), next_byte = -1; }
    void write(uint8_t byte) { write_uart(byte); }
    int available() { return (next_byte = next_byte < 0 ? read_uart() : next_byte) >= 0; }
    int read() {
        const int byte = available() ? next_byte : -1;
        next_byte = -1;
        return byte;
    }
} Serial;

static inline uint32_t micros() { return 0; }
