/* Parses each line of standard input with gt_row.h, and prints the event, count and bits. */
#include <stdio.h>
#include <stdlib.h>

#include "gt_row.h"

int main(int argc, char **argv) {
    const uint16_t capacity = (uint16_t)atoi(argv[argc - 1]);
    float *values = malloc(capacity * sizeof *values);
    gt_row_parser row;
    gt_row_reset(&row);
    for (int byte; (byte = getchar()) != EOF;) {
        const gt_row_event event = gt_row_parse_byte(&row, (uint8_t)byte, values, capacity);
        if (event == GT_INCOMPLETE || event == GT_ACK_REQUEST) continue;
        printf("%d %u", event, row.count);
        const int is_row = event == GT_DECIMAL_ROW || event == GT_HEX_ROW;
        for (uint16_t i = 0; is_row && i != capacity; i++) {
            uint32_t bits;
            memcpy(&bits, values + i, sizeof bits);
            printf(" %lu", (unsigned long)bits);
        }
        putchar('\n');
        gt_row_reset(&row);
    }
    free(values);
    return 0;
}
