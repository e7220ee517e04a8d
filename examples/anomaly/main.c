/* Reads the rows of a log, and prints a line for each window that is an anomaly. */
#include <stdio.h>

#include "pump.h"

int main(void) {
    static pump_state state;
    float sample[PUMP_NUM_FEATURES];
    int32_t scores[PUMP_NUM_SCORES];
    char line[80], input[PUMP_INPUT_NAME_SIZE];
    for (long row = 0; fgets(line, sizeof line, stdin); row++) {
        if (sscanf(line, "%f,%f,%f", sample, sample + 1, sample + 2) != 3) continue;
        if (pump_push_scores(&state, sample, scores) != PUMP_CLASS_ANOMALY) continue;
        printf("row %ld: score %ld > %d, mostly %s\n", row, (long)scores[PUMP_SCORE_ANOMALY],
               PUMP_THRESHOLD, pump_copy_input_name(scores[PUMP_SCORE_TOP_INPUT], input));
    }
    return 0;
}
