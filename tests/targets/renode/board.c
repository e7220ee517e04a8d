/* Start-up code and a polled UART. Renode loads .data and provides zeroed RAM. */
#include <stdint.h>
#include <string.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

void setup(void), loop(void);

/* The name is that which xtensa_start.S calls. */
void harness_run(void) {
    for (setup();;) loop();
}

#ifdef __XTENSA__
#define UART0_FIFO REGISTER(0x3FF40000)
void enable_uart(void) {}
void write_uart(uint8_t byte) { UART0_FIFO = byte; }
/* Renode's ESP32 UART has no receive count, and an empty FIFO reads as 0. */
int read_uart(void) {
    const int byte = UART0_FIFO & 0xFF;
    return byte ? byte : -1;
}
#else
#define USART2_SR REGISTER(0x40004400)
#define USART2_DR REGISTER(0x40004404)
#define USART2_CR1 REGISTER(0x4000440C)
enum { RE = 1 << 2, TE = 1 << 3, RXNE = 1 << 5, TXE = 1 << 7, UE = 1 << 13 };
void enable_uart(void) { USART2_CR1 = UE | TE | RE; }
void write_uart(uint8_t byte) {
    while (!(USART2_SR & TXE)) continue;
    USART2_DR = byte;
}
int read_uart(void) { return USART2_SR & RXNE ? (int)(USART2_DR & 0xFF) : -1; }

extern char stack_top[];
__attribute__((section(".vectors"), used)) static void *const vectors[] = {stack_top, harness_run};
#endif

/* volatile keeps the compiler from turning these loops into calls to themselves. */
void *memmove(void *destination, const void *source, size_t size) {
    volatile char *output = destination;
    const char *input = source;
    for (size_t count = 0; count != size; count++) {
        const size_t index = destination < source ? count : size - 1 - count;
        output[index] = input[index];
    }
    return destination;
}

void *memcpy(void *destination, const void *source, size_t size) {
    return memmove(destination, source, size);
}

void *memset(void *destination, int value, size_t size) {
    while (size--) ((volatile char *)destination)[size] = (char)value;
    return destination;
}
