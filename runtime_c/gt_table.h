/* geotiny runtime: constant tables in flash.
 *
 * A table is an array of records, one for each loop iteration, so that a loop needs only one
 * pointer. A record holds a matrix row, integer fields, or a row followed by fields. */
#ifndef GT_TABLE_H
#define GT_TABLE_H

#include "gt_platform.h"

/* AVR limits an array to 32,767 bytes, so a large table is split into blocks. */
typedef struct {
    const gt_address *blocks;
    uint8_t block_bits; /* log2 of the records per block, or GT_ONE_BLOCK */
    gt_size count;      /* records */
    size_t stride;      /* bytes per record; 0 if every field is constant */
} gt_table;

#define GT_ONE_BLOCK 255

/* Declares an array of block addresses. AVR far addresses are not constant expressions. */
#if defined(__AVR_HAVE_ELPM__)
#define GT_BLOCK_LIST const gt_address
#else
#define GT_BLOCK_LIST static const gt_address
#endif

/* A little-endian integer in each record. A field that is constant has byte_count 0. */
typedef struct {
    uint8_t byte_count, is_signed, is_aligned;
    uint8_t byte_offset; /* from the record's first field */
    int32_t constant_value;
} gt_field;

/* Initialisers of gt_field. */
#define GT_UNSIGNED(byte_count, byte_offset, is_aligned) {byte_count, 0, is_aligned, byte_offset, 0}
#define GT_SIGNED(byte_count, byte_offset, is_aligned) {byte_count, 1, is_aligned, byte_offset, 0}
#define GT_CONSTANT(value) {0, 0, 0, 0, value}

/* GT_BYTES_n expands to the n least significant bytes of value, in little-endian order. */
#define GT_BYTES_1(value) (uint8_t)(value)
#define GT_BYTES_2(value) GT_BYTES_1(value), GT_BYTES_1((uint32_t)(value) >> 8)
#define GT_BYTES_3(value) GT_BYTES_2(value), GT_BYTES_1((uint32_t)(value) >> 16)
#define GT_BYTES_4(value) GT_BYTES_3(value), GT_BYTES_1((uint32_t)(value) >> 24)

/* Rows of 4-, 8- or 16-bit elements. 4-bit elements are packed high nibble first. With an odd
 * column_count, both a 4-bit row and its activation vector are padded with one 0. */
typedef struct {
    gt_table rows;
    uint8_t bits;
    gt_size column_count;
} gt_matrix;

/* Returns the bytes in one packed row, excluding the record's fields. */
GT_INLINE size_t gt_get_row_size(const gt_matrix *matrix) {
    return (size_t)(((uint32_t)matrix->column_count * matrix->bits + 7) / 8);
}

/* Returns the address of record `index`. Requires index < table->count. */
GT_INLINE gt_address gt_get_record_address(const gt_table *table, gt_size index) {
    gt_address address = table->blocks[0];
    if (!table->stride) return address;
    if (table->block_bits != GT_ONE_BLOCK) {
        address = table->blocks[index >> table->block_bits];
        index &= (1u << table->block_bits) - 1;
    }
    return address + index * table->stride;
}

/* Returns the address of record 0, to start an iteration with gt_get_next_record. */
GT_INLINE gt_address gt_get_first_record(const gt_table *table) {
    gt_address address = table->blocks[0];
    GT_OPTIMISATION_BARRIER(address);
    return address;
}

/* Returns the address of record `index`, given that of record index - 1. Requires index in
 * 1..table->count; for table->count, the result must not be dereferenced. */
GT_INLINE gt_address gt_get_next_record(const gt_table *table, gt_address previous, gt_size index) {
    if (!table->stride) return previous;
    if (table->block_bits != GT_ONE_BLOCK && !(index & ((1u << table->block_bits) - 1)) &&
        index != table->count) {
        return gt_get_record_address(table, index);
    }
    GT_OPTIMISATION_BARRIER(previous);
    return previous + table->stride;
}

/* Returns the value of `field` in the record whose first field is at fields_address. */
GT_INLINE int32_t gt_read_field(const gt_field *field, gt_address fields_address) {
#if defined(GT_HAS_UNALIGNED_READS)
    const int is_aligned = 1;
#else
    const int is_aligned = field->is_aligned;
#endif
    gt_address address;
    int32_t value;
    if (!field->byte_count) return field->constant_value;
    address = fields_address + field->byte_offset;
    if (is_aligned && field->byte_count == 4) return (int32_t)gt_read_32(address);
    if (is_aligned && field->byte_count == 2) {
        return field->is_signed ? (int16_t)gt_read_16(address) : (int32_t)gt_read_16(address);
    }
    value = gt_read_8(address + field->byte_count - 1);
    if (field->is_signed) value = (int8_t)value;
#if defined(GT_HAS_UNALIGNED_READS)
    if (field->byte_count == 3) return value * 65536 | gt_read_16(address);
#endif
    if (field->byte_count > 3) value = value * 256 | gt_read_8(address + 2);
    if (field->byte_count > 2) value = value * 256 | gt_read_8(address + 1);
    if (field->byte_count > 1) value = value * 256 | gt_read_8(address);
    return value;
}

/* Returns 1 if `field` is constant and equal to value. */
GT_INLINE int gt_has_constant_value(const gt_field *field, int32_t value) {
    return !field->byte_count && field->constant_value == value;
}

#if GT_USE_TUNED_KERNELS
/* Encodes a field as one assembler constant: its constant_value, which must be below 2^30, or
 * bit 30 and its layout. */
GT_INLINE int32_t gt_encode_field(const gt_field *field) {
    if (!field->byte_count) return field->constant_value;
    return INT32_C(1) << 30 | field->byte_offset << 8 | field->is_aligned << 4 |
           field->is_signed << 3 | field->byte_count;
}

/* Returns 1 if the table is one non-empty block whose stride is a compile-time constant. */
GT_INLINE int gt_is_constant_block(const gt_table *table) {
    return __builtin_constant_p(table->stride) && table->block_bits == GT_ONE_BLOCK &&
           table->count;
}
#endif

#endif
