/* Reads blocks of samples where a microphone driver would supply them, and prints each word. */
#include <stdio.h>

#include "words.h"

int main(void) {
    static words_state state;
    int16_t block[128];
    size_t sample_count;
    while ((sample_count = fread(block, sizeof *block, 128, stdin)) != 0) {
        const int answer = words_push_pcm(&state, block, sample_count);
        if (answer >= 0) puts(words_label(answer));
    }
    return 0;
}
