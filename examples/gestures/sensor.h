// An analogue accelerometer on A0 to A2, such as an ADXL335, read 100 times a second.
// For another sensor, change this file alone.
#pragma once
#include <Arduino.h>

// Waits until the next sample is due, and reads it in g.
inline void readSample(float sample[3]) {
    static uint32_t last = micros();
    while (micros() - last < 10000) continue;
    last += 10000;
    for (uint8_t axis = 0; axis < 3; axis++) sample[axis] = (analogRead(A0 + axis) - 338) / 68.0f;
}
