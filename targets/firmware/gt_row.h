/* geotiny firmware: parses rows of values one byte at a time, without a line buffer.
 *
 *     5.1, -3e2, nan      a decimal row. Commas, semicolons, tabs or spaces separate the values;
 *                         an empty value, nan or ? is missing
 *     =40a33333 c3960000  a hexadecimal row: the bits of each float
 *     ?                   a handshake request
 *     &                   anywhere in a line: an acknowledgement request, for flow control */
#ifndef GT_ROW_H
#define GT_ROW_H

#include "gt_decimal.h"

#define GT_NAN_BITS UINT32_C(0x7FC00000)
#define GT_PACK_CHARS(a, b, c) ((uint32_t)(a) << 16 | (uint32_t)(b) << 8 | (uint32_t)(c))

typedef enum {
    GT_INCOMPLETE,
    GT_ACK_REQUEST,
    /* The following events end a line. Call gt_row_reset before the next line. */
    GT_BLANK_LINE,
    GT_HANDSHAKE_REQUEST,
    GT_DECIMAL_ROW,
    GT_HEX_ROW,
    GT_INVALID_COUNT,
    GT_INVALID_VALUE /* count is the number of valid values before it */
} gt_row_event;

/* Tokeniser states. */
enum { GT_IN_SEPARATOR, GT_IN_INTEGER, GT_IN_FRACTION, GT_IN_EXPONENT, GT_IN_WORD };

typedef struct {
    gt_decimal number;
    uint32_t word; /* the letters of nan, inf or ?, or the bits of a hexadecimal value */
    int16_t exponent;
    uint8_t state, length; /* length counts digits or letters; it restarts at the exponent */
    uint8_t sign, exponent_sign;
} gt_token;

typedef struct {
    gt_token token;
    uint16_t count;
    uint8_t is_hex, has_error, is_handshake;
    uint8_t has_value; /* whether there was a value since the last delimiter */
} gt_row_parser;

static inline void gt_row_reset(gt_row_parser *row) { memset(row, 0, sizeof *row); }

/* The two gt_token_parse functions consume one byte of a value and return whether it is valid. */
static inline int gt_token_parse_hex(gt_token *token, uint8_t byte) {
    const int is_digit = byte >= '0' && byte <= '9';
    token->state = GT_IN_WORD;
    token->word = token->word << 4 | (uint8_t)(byte - (is_digit ? '0' : 'a' - 10));
    return ++token->length <= 8 && (is_digit || (byte >= 'a' && byte <= 'f'));
}

static inline int gt_token_parse_decimal(gt_token *token, uint8_t byte) {
    const uint8_t digit = (uint8_t)(byte - '0'), state = token->state;
    if (state == GT_IN_SEPARATOR) token->state = GT_IN_INTEGER;
    if (byte == '+' || byte == '-') {
        uint8_t *sign = state == GT_IN_SEPARATOR ? &token->sign : &token->exponent_sign;
        if (*sign || token->length || (state != GT_IN_SEPARATOR && state != GT_IN_EXPONENT)) {
            return 0;
        }
        *sign = byte;
    } else if (state == GT_IN_WORD || (state <= GT_IN_INTEGER && !token->length && byte > '9')) {
        token->state = GT_IN_WORD;
        token->word = token->word << 8 | byte | 0x20u;
        return ++token->length <= 3;
    } else if (digit > 9) {
        if (byte == '.' && state <= GT_IN_INTEGER) {
            token->state = GT_IN_FRACTION;
            return 1;
        }
        if ((byte | 0x20) != 'e' || state == GT_IN_EXPONENT || !token->length) return 0;
        token->state = GT_IN_EXPONENT;
        token->length = 0;
    } else {
        token->length = 1;
        if (state != GT_IN_EXPONENT) {
            gt_decimal_append_digit(&token->number, digit, state == GT_IN_FRACTION);
        } else if (token->exponent <= GT_MAX_EXPONENT / 10) {
            token->exponent = (int16_t)(token->exponent * 10 + digit);
        }
    }
    return 1;
}

/* Writes the float bits of a complete token. Returns 0 if the token is not a valid value. */
static inline int gt_token_to_float_bits(gt_token *token, int is_hex, uint32_t *bits) {
    if (is_hex) {
        *bits = token->word;
        return token->length == 8;
    }
    if (token->state == GT_IN_SEPARATOR || token->word == '?' ||
        token->word == GT_PACK_CHARS('n', 'a', 'n')) {
        *bits = GT_NAN_BITS;
    } else if (token->word == GT_PACK_CHARS('i', 'n', 'f')) {
        *bits = GT_INFINITY_BITS;
    } else if (token->state != GT_IN_WORD && token->length) {
        const int exponent = token->exponent_sign == '-' ? -token->exponent : token->exponent;
        *bits = gt_decimal_to_float_bits(&token->number, exponent);
    } else {
        return 0;
    }
    if (token->sign == '-') *bits |= UINT32_C(0x80000000);
    return 1;
}

static inline void gt_row_store_value(gt_row_parser *row, float *values, uint16_t capacity) {
    uint32_t bits;
    if (!gt_token_to_float_bits(&row->token, row->is_hex, &bits)) {
        row->has_error = 1;
        return;
    }
    if (row->count < capacity) memcpy(values + row->count, &bits, sizeof bits);
    if (row->count != UINT16_C(0xFFFF)) row->count++;
    row->is_handshake = row->count == 1 && row->token.word == '?' && !row->is_hex;
    row->has_value = 1;
    memset(&row->token, 0, sizeof row->token);
}

/* Consumes one byte. If the event is a row, all `capacity` values have been written. */
static inline gt_row_event gt_row_parse_byte(gt_row_parser *row, uint8_t byte, float *values,
    uint16_t capacity) {
    const int is_end = byte == '\n' || byte == '\r';
    const int is_delimiter = byte == ',' || byte == ';' || byte == '\t';
    const int in_value = row->token.state != GT_IN_SEPARATOR;
    if (byte == '&') return GT_ACK_REQUEST;
    if (row->has_error) return is_end ? GT_INVALID_VALUE : GT_INCOMPLETE;
    if (byte == '=' && !in_value && !row->count) {
        row->is_hex = 1;
    } else if (!is_end && !is_delimiter && byte != ' ') {
        row->has_error = !(row->is_hex ? gt_token_parse_hex(&row->token, byte)
                                       : gt_token_parse_decimal(&row->token, byte));
    } else {
        /* A trailing delimiter is a missing last value, unless the row is already full. */
        const int is_empty = is_delimiter || (is_end && row->count && row->count < capacity);
        if (in_value || (is_empty && !row->has_value)) gt_row_store_value(row, values, capacity);
        if (is_delimiter) row->has_value = 0;
    }
    if (!is_end) return GT_INCOMPLETE;
    if (row->has_error) return GT_INVALID_VALUE;
    if (!row->count) return GT_BLANK_LINE;
    if (row->is_handshake) return GT_HANDSHAKE_REQUEST;
    if (row->count != capacity) return GT_INVALID_COUNT;
    return row->is_hex ? GT_HEX_ROW : GT_DECIMAL_ROW;
}

#endif
