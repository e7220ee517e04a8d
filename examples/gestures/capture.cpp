// Waits for motion, then prints 64 samples and a blank line.
#include "sensor.h"

void setup() {
    Serial.begin(115200);
    Serial.println("aX,aY,aZ");
}

void loop() {
    float a[3];
    do readSample(a);
    while (fabs(a[0]) + fabs(a[1]) + fabs(a[2]) < 2.2f);
    for (int row = 0; row < 64; row++) {
        if (row) readSample(a);
        for (int axis = 0; axis < 3; axis++) {
            Serial.print(a[axis], 3);
            Serial.print(axis < 2 ? ',' : '\n');
        }
    }
    Serial.println();
}
