/* Host binding: the input scale. */
#include "common.h"
#include "gt_input_scale.h"

/* BEGIN CFFI DECLARATIONS */
/* `scales` holds the bits of each column's scale. readings and floats are row-major. */
void host_scale_inputs(host_records scales, const int32_t *readings, size_t row_count,
                       float *floats);
/* END CFFI DECLARATIONS */

void host_scale_inputs(host_records scales, const int32_t *readings, size_t row_count,
                       float *floats) {
    const gt_address address = GT_ADDRESS_OF(scales.fields);
    const gt_input_scale stage = {HOST_TABLE(address, scales.count, 1), HOST_FIELD(0)};
    FOR_EACH(row, row_count) {
        const gt_raw raw_row = {0, NULL, readings + row * scales.count};
        gt_scale_inputs(&stage, &raw_row, floats + row * scales.count);
    }
}
