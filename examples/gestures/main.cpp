// Names each gesture. The trigger, the window and the features are all in the model.
#include "model.h"
#include "sensor.h"

static model_state state;

void setup() { Serial.begin(115200); }

void loop() {
    float sample[MODEL_NUM_FEATURES];
    readSample(sample);
    const int answer = model_push(&state, sample);
    if (answer != MODEL_PENDING) Serial.println(model_label(answer));
}
