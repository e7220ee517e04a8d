/* Host binding: smoothing. */
#include "common.h"
#include "gt_smoothing.h"

/* BEGIN CFFI DECLARATIONS */
typedef struct {
    unsigned score_count;
    uint8_t is_binary;
    int32_t origin, max_lead, margin, threshold;
} host_smoothing;

/* Smooths `predictions` in place, and resets the state before each row where `restart` is set.
 * scores is row-major, with stage->score_count columns. */
void host_smooth_predictions(const host_smoothing *stage, size_t row_count, const uint8_t *restart,
                             const int32_t *scores, int32_t *state, int32_t *predictions);
/* END CFFI DECLARATIONS */

void host_smooth_predictions(const host_smoothing *stage, size_t row_count, const uint8_t *restart,
                             const int32_t *scores, int32_t *state, int32_t *predictions) {
    const gt_smoothing smoothing = {stage->score_count, stage->is_binary, stage->origin,
                                    stage->max_lead,    stage->margin,    stage->threshold};
    FOR_EACH(row, row_count) {
        if (restart[row]) state[GT_HAS_PREDICTION] = 0;
        predictions[row] = gt_smooth_prediction(&smoothing, state, predictions[row],
                                                scores + row * stage->score_count);
    }
}
