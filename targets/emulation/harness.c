/* Calls the function ENTRY on each input row, on any core. All values are 32 bits wide.
 *
 * Input: the row count, then COLUMN_COUNT floats per row.
 * Output: per row, the return value, the elapsed ticks and SCORE_COUNT scores; then the peak stack
 * bytes, the ticks of an empty call and the ticks of 256 calibration instructions. */
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline))
#define STACK_FILL_BYTE 0xA5

/* A 32-bit value, which may be a float, as its bits; a narrower integer is sign-extended. */
#define ENCODE(value) __extension__({ \
    const union { __typeof__((value) + INT32_C(0)) number; uint32_t bits; } encoding = {value}; \
    encoding.bits; })

static float row[COLUMN_COUNT];
#if SCORE_COUNT
static SCORE_TYPE scores[SCORE_COUNT];
#define PARAMETERS const float *features, SCORE_TYPE *results
#define ARGUMENTS row, scores
#else
#define PARAMETERS const float *features
#define ARGUMENTS row
#endif
typedef RETURN_TYPE entry_function(PARAMETERS);
entry_function ENTRY;

#if defined(__AVR__)
/* simavr_driver.c implements I/O through these registers. */
#include <avr/io.h>
extern uint8_t __heap_start;
INLINE uint32_t read_port(volatile uint8_t *port) {
    union {
        uint8_t bytes[4];
        uint32_t word;
    } value = {{*port, *port, *port, *port}};
    return value.word;
}
INLINE uint32_t read_word(void) { return read_port(&GPIOR1); }
INLINE uint32_t read_ticks(void) { return read_port(&GPIOR0); }
INLINE void write_word(uint32_t word) {
    GPIOR2 = (uint8_t)word;
    GPIOR2 = (uint8_t)(word >> 8);
    GPIOR2 = (uint8_t)(word >> 16);
    GPIOR2 = (uint8_t)(word >> 24);
}
INLINE uintptr_t read_stack_pointer(void) { return SP + 1; }
#define STACK_LIMIT(top) ((uintptr_t)&__heap_start)
#else
#if defined(HOSTED)
#include <stdio.h>
static uint32_t harness_input[BUFFER_BYTES / 4], harness_output[BUFFER_BYTES / 4];
#else
extern uint32_t harness_input[], harness_output[];
#endif
static uint32_t *input = harness_input, *output = harness_output;
INLINE uint32_t read_word(void) { return *input++; }
INLINE void write_word(uint32_t word) { *output++ = word; }
#define STACK_LIMIT(top) ((top) - STACK_BYTES)

#if defined(__XTENSA__) || defined(__xtensa__)
INLINE uint32_t read_ticks(void) {
    uint32_t count;
    __asm__ volatile("rsr %0, ccount" : "=r"(count) : : "memory");
    return count;
}
INLINE uintptr_t read_stack_pointer(void) {
    uintptr_t pointer;
    __asm__ volatile("or %0, a1, a1" : "=r"(pointer));
    return pointer;
}
#else
#if defined(HOSTED)
static volatile uint32_t harness_clock;
#else
extern volatile uint32_t harness_clock;
#endif
INLINE uint32_t read_ticks(void) { return harness_clock; }
NOINLINE uintptr_t read_stack_pointer(void) { return (uintptr_t)__builtin_dwarf_cfa(); }
#endif
#endif

static RETURN_TYPE return_zero(PARAMETERS) { return 0; }

static RETURN_TYPE run_calibration(PARAMETERS) {
#if defined(__XTENSA__) || defined(__xtensa__)
    __asm__ volatile(".rept 256\nnop\n.endr");
#endif
    return 0;
}

static entry_function *volatile callee;
static volatile RETURN_TYPE return_value;
static volatile uintptr_t caller_stack;

NOINLINE uint32_t measure_call(void) {
    uint32_t start;
    caller_stack = read_stack_pointer();
    start = read_ticks();
    return_value = callee(ARGUMENTS);
    return read_ticks() - start;
}

NOINLINE void process_rows(void) {
    uint32_t row_count = read_word(), call_overhead, calibration_ticks;
    uintptr_t address;
    unsigned i;
    callee = return_zero;
    call_overhead = measure_call();
    callee = run_calibration;
    calibration_ticks = measure_call();
    for (address = caller_stack; address != STACK_LIMIT(caller_stack);) {
        *(volatile uint8_t *)--address = STACK_FILL_BYTE;
    }
    for (callee = ENTRY; row_count; row_count--) {
        uint32_t word;
        for (i = 0; i != COLUMN_COUNT; i++) {
            word = read_word();
            __builtin_memcpy(row + i, &word, 4);
        }
        word = measure_call();
        write_word(ENCODE(return_value));
        write_word(word);
#if SCORE_COUNT
        for (i = 0; i != SCORE_COUNT; i++) write_word(ENCODE(scores[i]));
#endif
    }
    while (address != caller_stack && *(volatile uint8_t *)address == STACK_FILL_BYTE) address++;
    write_word(address == STACK_LIMIT(caller_stack) ? UINT32_MAX : caller_stack - address);
    write_word(call_overhead);
    write_word(calibration_ticks - call_overhead);
}

#if defined(HOSTED)
int main(void) {
    FILE *rows = fopen("rows", "rb"), *results = fopen("results", "wb");
    if (!rows || !results || !fread(harness_input, 1, BUFFER_BYTES, rows)) return 1;
    process_rows();
    fwrite(harness_output, 4, (size_t)(output - harness_output), results);
    return ferror(results) || fclose(results);
}
#elif defined(__AVR__)
int main(void) {
    process_rows();
    __asm__ volatile("cli\nsleep");
}
#else
/* Returns the output size in bytes. */
uint32_t harness_run(void) {
    process_rows();
    return (uint32_t)(output - harness_output) * 4;
}
#if !defined(__XTENSA__) && !defined(__xtensa__)
uint32_t _start(void) __attribute__((alias("harness_run")));
#endif
#endif
