// Classifies one wine a second. Put your own readings in place of the constants.
#include <Arduino.h>

#include "model.h"

void setup() { Serial.begin(115200); }

void loop() {
    // Raw values, in the order of enum model_feature. NAN marks one that is missing.
    float row[MODEL_NUM_FEATURES] = {14.23f, 1.71f, 2.43f, 15.6f, 127.0f, 2.8f,   3.06f,
                                     0.28f,  2.29f, 5.64f, 1.04f, 3.92f,  1065.0f};
    row[MODEL_FEATURE_ASH] = NAN;

    uint16_t probabilities[MODEL_NUM_CLASSES];
    const int answer = model_probabilities(row, probabilities);
    Serial.print(model_label(answer));
    Serial.print(", ");
    Serial.print(100L * probabilities[answer] / MODEL_CERTAIN);
    Serial.println("% sure");
    delay(1000);
}
