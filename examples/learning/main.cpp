// The serial console of a learnable model, with the learner kept in the EEPROM of an AVR.
#include <Arduino.h>
#include <avr/eeprom.h>

#include "model_console.h"

// The copies are written in turn, so a power cut can damage only one of them.
static const uint8_t COPY_COUNT = 2;
static_assert(COPY_COUNT * MODEL_LEARNER_SIZE <= E2END + 1, "The EEPROM is too small.");

static model_console console;

static void *getCopyAddress(uint8_t index) { return (void *)(index * MODEL_LEARNER_SIZE); }

static void saveLearner(const uint8_t *bytes) {
    for (uint8_t index = 0; index < COPY_COUNT; index++) {
        eeprom_update_block(bytes, getCopyAddress(index), MODEL_LEARNER_SIZE);
    }
}

// Without a valid copy, as after a new model is flashed, the learner is in the factory state.
static void restoreLearner(model_learner *learner) {
    for (uint8_t index = 0; index < COPY_COUNT; index++) {
        eeprom_read_block(learner, getCopyAddress(index), MODEL_LEARNER_SIZE);
        if (model_learner_restore(learner, learner) != MODEL_OK) continue;
        saveLearner(model_learner_save(learner));  // repairs the other copy, if it differs
        return;
    }
}

static void writeByte(uint8_t value) { Serial.write(value); }

static uint32_t readClock() { return micros(); }

void setup() {
    Serial.begin(115200);
    model_console_begin(&console, writeByte, readClock);
    console.save = saveLearner;
    restoreLearner(&console.learner);
}

void loop() {
    while (Serial.available() > 0) model_console_feed(&console, (uint8_t)Serial.read());
}
