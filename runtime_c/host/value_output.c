/* Host binding: regression values. */
#include "common.h"
#include "gt_value.h"

/* BEGIN CFFI DECLARATIONS */
/* Writes the binary32 encoding of each value. `targets` has the fields of gt_value_output. */
void host_compute_values(host_records targets, const int32_t *heads, size_t row_count,
                         int32_t *encodings);
/* END CFFI DECLARATIONS */

void host_compute_values(host_records targets, const int32_t *heads, size_t row_count,
                         int32_t *encodings) {
    const gt_address address = GT_ADDRESS_OF(targets.fields);
    const gt_value_output stage = {
        HOST_TABLE(address, targets.count, 6),
        HOST_FIELD(0), HOST_FIELD(1), HOST_FIELD(2), HOST_FIELD(3), HOST_FIELD(4), HOST_FIELD(5),
    };
    for (gt_size target = 0; target != targets.count; target++) {
        const gt_address record = gt_get_record_address(&stage.targets, target);
        FOR_EACH(row, row_count) {
            const int32_t fixed = gt_convert_head(&stage, record, *heads++);
            *encodings++ = (int32_t)gt_encode_value(&stage, target, fixed);
        }
    }
}
