/* Draws a cross where a camera driver would write its frame, and classifies it. */
#include <stdio.h>
#include <stdlib.h>

#include "signs.h"

int main(void) {
    uint8_t frame[SIGNS_IMAGE_HEIGHT * SIGNS_IMAGE_WIDTH];
    for (int y = 0; y < SIGNS_IMAGE_HEIGHT; y++) {
        for (int x = 0; x < SIGNS_IMAGE_WIDTH; x++) {
            const int dx = abs(x - 11), dy = abs(y - 13);
            frame[y * SIGNS_IMAGE_WIDTH + x] = (dx < 1 && dy < 8) || (dy < 1 && dx < 8) ? 40 : 170;
        }
    }
    puts(signs_predict_uint8(frame) == SIGNS_CLASS_CROSS ? "a cross" : "another sign");
    return 0;
}
