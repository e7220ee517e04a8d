/* Host binding: the audio front end. */
#include "common.h"
#include "gt_audio.h"

/* BEGIN CFFI DECLARATIONS */
typedef struct {
    uint8_t frame_bits, first_bin, octave_count, coefficient_count;
    host_records cosines, intervals; /* cosine; width, reciprocal */
    unsigned history_size, feature_count;
    int radius;
    uint8_t segment_count, statistic_count;
    uint16_t min_duration, max_duration, frame_count;
    host_records gate; /* centre, gain */
    uint32_t max_distance;
} host_audio;

/* Pushes raw samples, resetting the state before each one where `restart` is set. Returns the
 * number of completed rows, and writes each one's last sample index and its features. */
size_t host_push_audio(const host_audio *stage, int is_float, size_t sample_count, const void *raw,
                       const uint8_t *restart, uint32_t *state, int32_t *end_indices,
                       int32_t *features);
/* END CFFI DECLARATIONS */

#define MAX_OVERLAP_SIZE 64
#define MAX_INTERVAL_COUNT 33

size_t host_push_audio(const host_audio *stage, int is_float, size_t sample_count, const void *raw,
                       const uint8_t *restart, uint32_t *state, int32_t *end_indices,
                       int32_t *features) {
    const gt_address cosines = GT_ADDRESS_OF(stage->cosines.fields);
    const gt_address intervals = GT_ADDRESS_OF(stage->intervals.fields);
    const gt_address gate = GT_ADDRESS_OF(stage->gate.fields);
    const gt_audio audio = {
        {stage->frame_bits, HOST_TABLE(cosines, stage->cosines.count, 1), HOST_FIELD(0),
         HOST_TABLE(intervals, stage->intervals.count, 2), HOST_FIELD(0), HOST_FIELD(1),
         stage->first_bin, stage->octave_count, stage->coefficient_count},
        stage->history_size, stage->radius, stage->segment_count,
        {stage->min_duration, stage->max_duration, HOST_TABLE(gate, stage->gate.count, 2),
         HOST_FIELD(0), HOST_FIELD(1), stage->max_distance},
        stage->frame_count, stage->statistic_count};
    gt_raw raw_sample = {(uint8_t)is_float, (const float *)raw, (const int32_t *)raw};
    uint32_t overlap[MAX_OVERLAP_SIZE];
    int16_t bands[MAX_INTERVAL_COUNT];
    size_t row_count = 0;
    FOR_EACH(index, sample_count) {
        const int32_t sample = gt_convert_to_pcm(&raw_sample);
        gt_advance_columns(&raw_sample, 1);
        if (restart[index]) gt_reset_audio(&audio, state);
        if (sample != GT_MISSING && !gt_store_pcm(&audio, state, (int16_t)sample)) continue;
        if (!gt_advance_audio(&audio, state, overlap, bands)) continue;
        FOR_EACH(i, stage->feature_count) *features++ = gt_get_audio_features(&audio, state)[i];
        end_indices[row_count++] = (int32_t)index;
    }
    return row_count;
}
