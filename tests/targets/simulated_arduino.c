/* An Arduino on a pseudo-terminal: simulated_arduino CHIP IMAGE START.
 *
 * IMAGE is the whole flash, and START the bootloader's address. It prints the terminal's name,
 * runs until its standard input closes, and prints how much RAM was never used since the last
 * reset. Opening the terminal resets the chip, as DTR does. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>

enum { MCUSR = 0x54, EXTERNAL_RESET = 2, CYCLES_PER_MS = 16000, RAM_FILL_BYTE = 0xA5 };

static int master_fd, is_uart_ready;

static void on_uart_output(avr_irq_t *irq, uint32_t value, void *unused) {
    const uint8_t byte = (uint8_t)value;
    if (write(master_fd, &byte, 1) < 0) return;
}

static void on_uart_ready(avr_irq_t *irq, uint32_t value, void *unused) { is_uart_ready = 1; }
static void on_uart_full(avr_irq_t *irq, uint32_t value, void *unused) { is_uart_ready = 0; }

static long read_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int measure_unused_ram(const avr_t *avr) {
    int max_length = 0, length = 0;
    for (int address = avr->ioend + 1; address <= avr->ramend; address++) {
        length = avr->data[address] == RAM_FILL_BYTE ? length + 1 : 0;
        if (length > max_length) max_length = length;
    }
    return max_length;
}

int main(int argc, char **argv) {
    avr_t *avr = avr_make_mcu_by_name(argv[1]);
    FILE *image = fopen(argv[2], "rb");
    struct termios raw = {0};
    struct pollfd input = {STDIN_FILENO, POLLIN};
    char name[256], events[4096];
    int slave_fd, inotify_fd = inotify_init1(IN_NONBLOCK), is_running = 0;
    cfmakeraw(&raw);
    if (!avr || !image || avr_init(avr)) return 1;
    if (openpty(&master_fd, &slave_fd, name, &raw, NULL)) return 1;
    if (!fread(avr->flash, 1, avr->flashend + 1, image)) return 1;
    avr->frequency = 1000 * CYCLES_PER_MS;
    avr->codeend = avr->flashend;
    avr->reset_pc = strtoul(argv[3], NULL, 0);
    fcntl(master_fd, F_SETFL, O_NONBLOCK);
    inotify_add_watch(inotify_fd, name, IN_OPEN);

    avr_irq_t *uart = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), 0);
    avr_irq_register_notify(uart + UART_IRQ_OUTPUT, on_uart_output, NULL);
    avr_irq_register_notify(uart + UART_IRQ_OUT_XON, on_uart_ready, NULL);
    avr_irq_register_notify(uart + UART_IRQ_OUT_XOFF, on_uart_full, NULL);
    printf("port %s\n", name);
    fflush(stdout);

    while (!poll(&input, 1, 0)) {
        const long start = read_microseconds();
        uint32_t uart_flags = 0; /* no echo and no sleep */
        uint8_t byte;
        if (read(inotify_fd, events, sizeof events) > 0) {
            avr_reset(avr);
            memset(avr->data + avr->ioend + 1, RAM_FILL_BYTE, avr->ramend - avr->ioend);
            avr->data[MCUSR] = EXTERNAL_RESET;
            is_uart_ready = 0;
            is_running = 1;
        }
        avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &uart_flags);
        while (is_uart_ready && read(master_fd, &byte, 1) == 1) {
            avr_raise_irq(uart + UART_IRQ_INPUT, byte);
        }
        const avr_cycle_count_t start_cycle = avr->cycle;
        while (is_running && avr->cycle - start_cycle < CYCLES_PER_MS) {
            const int state = avr_run(avr);
            is_running = state != cpu_Done && state != cpu_Crashed;
        }
        /* Throttle to real time, or the bootloader would time out before avrdude connects. */
        const long remaining = start + 1000 - read_microseconds();
        if (remaining > 0) usleep(remaining);
    }
    printf("unused_ram %d\n", measure_unused_ram(avr));
    return 0;
}
