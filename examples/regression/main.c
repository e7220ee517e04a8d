#include <stdio.h>

#include "pressure.h"

int main(void) {
    float features[PRESSURE_NUM_FEATURES];
    features[PRESSURE_FEATURE_BRIDGE] = 33032;     /* the generator's readings at 500 kPa */
    features[PRESSURE_FEATURE_THERMISTOR] = 28594; /* and 25 degrees Celsius */
    printf("%.1f kPa\n", (double)pressure_predict_value(features));
    return 0;
}
