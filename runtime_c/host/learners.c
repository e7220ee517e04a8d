/* Host binding: the learners. All arrays are row-major. */
#include "common.h"
#include "gt_anomaly_learner.h"
#include "gt_class_learner.h"
#include "gt_value_learner.h"

/* BEGIN CFFI DECLARATIONS */
typedef struct {
    uint8_t width, slot_count, class_count, factory_class_count, known_class_gain, new_class_gain;
} host_class_learner;

void host_learn_classes(const host_class_learner *learner, uint8_t *state, const uint8_t *x,
                        const int32_t *class_indices, size_t row_count);
void host_score_learned_classes(const host_class_learner *learner, const uint8_t *state,
                                const int32_t *factory_scores, const uint8_t *x, size_t row_count,
                                int32_t *scores, int32_t *predictions);
void host_clear_class(const host_class_learner *learner, uint8_t *state, uint8_t class_index,
                      int is_forgotten);

typedef struct {
    const uint8_t *weights;
    unsigned width;
    uint8_t centroid_count;
    int32_t threshold;
    int16_t initial_level, margin;
} host_anomaly_learner;

void host_learn_normal(const host_anomaly_learner *learner, uint16_t *state, const uint16_t *x,
                       size_t row_count);
/* Replaces each factory score. */
void host_score_learned_normal(const host_anomaly_learner *learner, const uint16_t *state,
                               const uint16_t *x, size_t row_count, int32_t *scores,
                               int32_t *top_indices);
void host_clear_normal(uint16_t *state, int is_forgotten);

/* `targets` has the fields of gt_value_learner. */
void host_learn_values(host_records targets, int32_t *state, const int32_t *values,
                       const uint32_t *reference_bits, size_t row_count);
void host_correct_values(unsigned target_count, const int32_t *state, int32_t *values,
                         size_t row_count);
/* END CFFI DECLARATIONS */

static gt_class_learner convert_class_learner(const host_class_learner *host) {
    const gt_class_learner learner = {
        host->width,               host->slot_count,       host->class_count,
        host->factory_class_count, host->known_class_gain, host->new_class_gain};
    return learner;
}

void host_learn_classes(const host_class_learner *host, uint8_t *state, const uint8_t *x,
                        const int32_t *class_indices, size_t row_count) {
    const gt_class_learner learner = convert_class_learner(host);
    FOR_EACH(row, row_count) {
        gt_learn_class(&learner, state, x + row * learner.width, (uint8_t)class_indices[row]);
    }
}

void host_score_learned_classes(const host_class_learner *host, const uint8_t *state,
                                const int32_t *factory_scores, const uint8_t *x, size_t row_count,
                                int32_t *scores, int32_t *predictions) {
    const gt_class_learner learner = convert_class_learner(host);
    FOR_EACH(row, row_count) {
        predictions[row] = gt_score_learned_classes(
            &learner, state, factory_scores + row * learner.factory_class_count,
            x + row * learner.width, scores + row * learner.class_count);
    }
}

void host_clear_class(const host_class_learner *host, uint8_t *state, uint8_t class_index,
                      int is_forgotten) {
    const gt_class_learner learner = convert_class_learner(host);
    gt_reset_class(&learner, state, class_index);
    if (is_forgotten) gt_disable_factory_class(state, class_index);
}

static gt_anomaly_learner convert_anomaly_learner(const host_anomaly_learner *host) {
    const gt_anomaly_learner learner = {host->weights,   host->width,         host->centroid_count,
                                        host->threshold, host->initial_level, host->margin};
    return learner;
}

void host_learn_normal(const host_anomaly_learner *host, uint16_t *state, const uint16_t *x,
                       size_t row_count) {
    const gt_anomaly_learner learner = convert_anomaly_learner(host);
    FOR_EACH(row, row_count) gt_learn_normal(&learner, state, x + row * learner.width);
}

void host_score_learned_normal(const host_anomaly_learner *host, const uint16_t *state,
                               const uint16_t *x, size_t row_count, int32_t *scores,
                               int32_t *top_indices) {
    const gt_anomaly_learner learner = convert_anomaly_learner(host);
    FOR_EACH(row, row_count) {
        gt_size top_index;
        scores[row] = gt_score_learned_normal(&learner, state, scores[row], x + row * learner.width,
                                              &top_index);
        top_indices[row] = (int32_t)top_index;
    }
}

void host_clear_normal(uint16_t *state, int is_forgotten) {
    gt_reset_normal(state);
    if (is_forgotten) gt_disable_factory_normal(state);
}

void host_learn_values(host_records targets, int32_t *state, const int32_t *values,
                       const uint32_t *reference_bits, size_t row_count) {
    const gt_address address = GT_ADDRESS_OF(targets.fields);
    const gt_value_learner learner = {HOST_TABLE(address, targets.count, 3), HOST_FIELD(0),
                                      HOST_FIELD(1), HOST_FIELD(2)};
    FOR_EACH(row, row_count) {
        for (gt_size target = 0; target != targets.count; target++) {
            gt_learn_value(&learner, target, state + target * GT_MOMENT_COUNT, *values++,
                           *reference_bits++);
        }
    }
}

void host_correct_values(unsigned target_count, const int32_t *state, int32_t *values,
                         size_t row_count) {
    FOR_EACH(row, row_count) {
        for (unsigned target = 0; target != target_count; target++, values++) {
            *values = gt_correct_value(state + target * GT_MOMENT_COUNT, *values);
        }
    }
}
