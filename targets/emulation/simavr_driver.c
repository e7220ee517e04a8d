/* Runs the flash image "image" on a simulated AVR: simavr_driver CHIP.
 * The harness reads the clock from GPIOR0 and "rows" from GPIOR1, and writes "results" to
 * GPIOR2. */
#include <simavr/sim_avr.h>
#include <simavr/sim_io.h>
#include <stdio.h>

enum { GPIOR0 = 0x3E, GPIOR1 = 0x4A, GPIOR2 = 0x4B };

/* Four consecutive reads return the cycle count at the first read, little-endian. */
static uint8_t read_clock(avr_t *avr, avr_io_addr_t address, void *unused) {
    static unsigned read_count;
    static avr_cycle_count_t latched;
    latched = read_count++ % 4 ? latched >> 8 : avr->cycle;
    return (uint8_t)latched;
}

static uint8_t read_row(avr_t *avr, avr_io_addr_t address, void *file) {
    return (uint8_t)getc((FILE *)file);
}

static void write_result(avr_t *avr, avr_io_addr_t address, uint8_t byte, void *file) {
    putc(byte, (FILE *)file);
}

int main(int argc, char **argv) {
    FILE *image = fopen("image", "rb"), *rows = fopen("rows", "rb");
    FILE *results = fopen("results", "wb");
    avr_t *avr = argc == 2 ? avr_make_mcu_by_name(argv[1]) : NULL;
    if (!image || !rows || !results || !avr || avr_init(avr)) return 2;
    if (!fread(avr->flash, 1, avr->flashend + 1, image)) return 2;
    avr->codeend = avr->flashend;
    avr->run_cycle_limit = 1000; /* no timer is active, so poll timers rarely */
    avr_register_io_read(avr, GPIOR0, read_clock, NULL);
    avr_register_io_read(avr, GPIOR1, read_row, rows);
    avr_register_io_write(avr, GPIOR2, write_result, results);
    while (avr->state != cpu_Done && avr->state != cpu_Crashed) avr_run(avr);
    return fclose(results) || avr->state == cpu_Crashed;
}
