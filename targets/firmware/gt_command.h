/* geotiny firmware: parses the commands of a model with a learner, one byte at a time.
 *
 * A command is "!", a name, and arguments in the form of a row. The reply is "ok" or "error: ...".
 *
 *     !learn 2         learn the following rows as class 2; a regression takes its references
 *     !stop            predict again, as after any other command
 *     !forget 2        forget a class
 *     !reset [2]       return a class, or the whole learner, to the factory state
 *     !sensitivity 50  of a detector
 *     !save            store the learner, if the firmware provides storage
 *     !dump            print the learner as a !load command
 *     !load =...       restore it; damaged words leave the factory state */
#ifndef GT_COMMAND_H
#define GT_COMMAND_H

#include "gt_row.h"

/* A name's hash starts at 0, and each byte makes it hash * 33 + byte. No text is kept in RAM. */
#define GT_COMMAND_LEARN UINT32_C(0x54D5A133) /* "!learn" */
#define GT_COMMAND_STOP UINT32_C(0x02963467) /* "!stop" */
#define GT_COMMAND_FORGET UINT32_C(0xE248EBC8) /* "!forget" */
#define GT_COMMAND_RESET UINT32_C(0x55427F24) /* "!reset" */
#define GT_COMMAND_SENSITIVITY UINT32_C(0xA822CB0C) /* "!sensitivity" */
#define GT_COMMAND_SAVE UINT32_C(0x0295E470) /* "!save" */
#define GT_COMMAND_DUMP UINT32_C(0x028DFEB7) /* "!dump" */
#define GT_COMMAND_LOAD UINT32_C(0x029246A1) /* "!load" */

typedef struct {
    uint32_t name;
    uint8_t is_started, is_name_complete;
} gt_command_parser;

static inline void gt_command_reset(gt_command_parser *command) { memset(command, 0, sizeof *command); }

/* Returns whether the byte belongs to a command. "&" keeps its meaning anywhere. */
static inline int gt_is_command_byte(const gt_command_parser *command, const gt_row_parser *row,
    uint8_t byte) {
    const int is_line_start = !row->count && !row->is_hex && row->token.state == GT_IN_SEPARATOR;
    return command->is_started ? byte != '&' : byte == '!' && is_line_start;
}

/* Consumes a byte of the name and returns 1, or returns 0 for a byte that follows the name. */
static inline int gt_command_parse_byte(gt_command_parser *command, uint8_t byte) {
    command->is_started = 1;
    if (byte <= ' ') command->is_name_complete = 1;
    if (!command->is_name_complete) command->name = command->name * 33 + byte;
    return !command->is_name_complete;
}

/* Returns a float's value if that is a whole number below 2^14 in magnitude, and otherwise -32767. */
static inline int gt_convert_argument(const float *argument) {
    uint32_t bits, significand;
    int fraction_bits;
    memcpy(&bits, argument, sizeof bits);
    if (!(bits << 1)) return 0;
    significand = (bits & UINT32_C(0x7FFFFF)) | UINT32_C(0x800000);
    fraction_bits = 150 - (int)(bits >> 23 & 255);
    if (fraction_bits < 10 || fraction_bits > 23 || significand << (32 - fraction_bits)) return -32767;
    return bits >> 31 ? -(int)(significand >> fraction_bits) : (int)(significand >> fraction_bits);
}

#endif
