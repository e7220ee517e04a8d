/* geotiny runtime: a stream of 16-bit samples as rows of features, for words or steady sounds.
 *
 * Frames overlap by a quarter. Only one frame of samples is stored. */
#ifndef GT_AUDIO_H
#define GT_AUDIO_H

#include "gt_input.h"
#include "gt_log_mel.h"

/* The state is an array of uint32_t: these counters, `history_size` elements of history, and the
 * frame. The features are written after the frame's first quarter. */
enum { GT_SAMPLE_COUNT, GT_HAS_ANSWERED, GT_HISTORY };

/* In codes of the level, 8 per octave. */
#define GT_WORD_PROMINENCE 16 /* of a word's peak, over the quietest frame on each side */
#define GT_WORD_RANGE 48      /* below the peak, in which frames have weight */
#define GT_WORD_MIN_RANGE 8
#define GT_NOISE_MARGIN 5
#define GT_MAX_STEP 32 /* the largest change between two frames that counts */

/* The history of a steady sound: these totals, and then a gt_channel_total for each channel. */
enum { GT_FRAME_COUNT, GT_ACTIVE_COUNT, GT_WEIGHT, GT_RISE_COUNT, GT_MAX_RISE, GT_TOTAL_COUNT };
enum gt_channel_total { GT_SUM, GT_DEVIATION, GT_STEP, GT_WEIGHTED_SUM, GT_AVERAGE, GT_PREVIOUS };
#define GT_CHANNEL_TOTAL_COUNT 6

/* The sounds that count as words: those of a duration, and within an ellipsoid of features. */
typedef struct {
    uint16_t min_duration, max_duration; /* in 1/16 frames */
    gt_table axes;                       /* one record per feature; an empty table admits all */
    gt_field centre, gain;               /* |centre| <= 4096; gain is 0..255, in Q7 */
    uint32_t max_distance;
} gt_word_gate;

typedef struct {
    gt_log_mel mel;
    gt_size history_size;
    /* Words. The history holds the channels of 2 * radius + 1 frames, the newest first. */
    int radius;            /* in frames, 1..63; 0 selects steady sounds */
    uint8_t segment_count; /* 2..16 */
    gt_word_gate gate;
    /* Steady sounds. */
    uint16_t frame_count;    /* in a window, 1..512 */
    uint8_t statistic_count; /* how many of gt_channel_total are features, 1..4 */
} gt_audio;

/* Returns floor(16 * sum / count). Requires sum < 2^28, and count in 1..2^31. Uses long division,
 * because some cores have no divider. */
static inline int32_t gt_compute_mean_q4(uint32_t sum, uint32_t count) {
    uint32_t remainder = 0;
    uint8_t bit;
    for (sum <<= 4, bit = 32; bit; bit--) {
        remainder = remainder << 1 | sum >> 31;
        sum <<= 1;
        if (remainder >= count) remainder -= count, sum++;
    }
    return (int32_t)sum;
}

/* volatile prevents calls to memset and memmove. */
GT_INLINE void gt_clear_words(volatile uint32_t *words, gt_size count) {
    do words[--count] = 0; while (count);
}

/* Copies the last element first. */
GT_INLINE void gt_copy_words(volatile uint32_t *destination, const uint32_t *source, gt_size count) {
    do count--, destination[count] = source[count]; while (count);
}

GT_INLINE void gt_reset_audio(const gt_audio *audio, uint32_t *state) {
    gt_clear_words(state, GT_HISTORY + audio->history_size);
}

GT_INLINE uint32_t gt_compute_frame_weight(int level, int threshold) {
    const unsigned height = level > threshold ? (unsigned)(level - threshold) : 0;
    return height * height;
}

/* Writes segment_count + 1 features for each channel: its means over segments of equal weight, and
 * its mean step. Then as many follow: the word's duration, the logarithms of the times between its
 * segments, and its peak level. The word spans the frames of ages oldest..newest. */
GT_INLINE void gt_pool_word(const gt_audio *audio, const uint8_t *history, int oldest, int newest,
                            int threshold, uint32_t total, int32_t *features) {
    const int stride = (int)gt_get_channel_count(&audio->mel);
    int channel, age;
    for (channel = 0; channel <= stride; channel++) {
        uint32_t capacity = total, sum = 0, step_sum = 0;
        int previous = 0;
        for (age = oldest; age >= newest; age--) {
            const uint32_t weight = gt_compute_frame_weight(history[age * stride], threshold);
            const int value = channel == stride ? oldest - age : history[age * stride + channel];
            const int32_t step = gt_get_magnitude(value - previous);
            uint32_t mass = weight * audio->segment_count;
            step_sum += weight * (uint32_t)(step < GT_MAX_STEP ? step : GT_MAX_STEP);
            previous = value;
            for (; mass >= capacity; mass -= capacity, capacity = total, sum = 0) {
                *features++ = gt_compute_mean_q4(sum + capacity * (uint32_t)value, total);
            }
            sum += mass * (uint32_t)value;
            capacity -= mass;
        }
        *features++ = gt_compute_mean_q4(step_sum, total);
    }
}

GT_INLINE int gt_is_within_gate(const gt_word_gate *gate, const int32_t *features) {
    uint32_t distance = 0;
    gt_size index;
    for (index = 0; index != gate->axes.count; index++) {
        const gt_address record = gt_get_record_address(&gate->axes, index);
        const int32_t offset = features[index] - gt_read_field(&gate->centre, record);
        const int32_t scaled = gt_get_magnitude(offset) * gt_read_field(&gate->gain, record) >> 7;
        distance += scaled < 255 ? (uint32_t)(scaled * scaled) : UINT32_C(255) * 255;
    }
    return distance <= gate->max_distance;
}

/* Returns 1, and writes the features, if the frame of this age is the peak of a word: the loudest
 * within the radius and, unless is_forced, prominent and within the gate. Frames outside the
 * history are silent. */
GT_INLINE int gt_detect_word(const gt_audio *audio, const uint8_t *history, int peak_age,
                             int is_forced, int32_t *features) {
    const int stride = (int)gt_get_channel_count(&audio->mel), radius = audio->radius;
    const int peak = history[peak_age * stride];
    const int newest = peak_age > radius ? peak_age - radius : 0;
    const int oldest = peak_age > radius ? 2 * radius : peak_age + radius;
    int32_t *const times = features + stride * (audio->segment_count + 1);
    int newer_minimum = peak_age < radius ? 0 : peak, older_minimum = peak_age > radius ? 0 : peak;
    int age, noise, threshold, segment;
    uint32_t total = 0;
    int32_t duration;
    for (age = newest; age <= oldest; age++) {
        const int level = history[age * stride];
        if (level > peak - (age > peak_age)) return 0; /* of equal peaks, the oldest counts */
        if (age < peak_age && level < newer_minimum) newer_minimum = level;
        if (age > peak_age && level < older_minimum) older_minimum = level;
    }
    noise = newer_minimum > older_minimum ? newer_minimum : older_minimum;
    if (!is_forced && peak - noise < GT_WORD_PROMINENCE) return 0;
    threshold =
        (int)gt_clamp(noise + GT_NOISE_MARGIN, peak - GT_WORD_RANGE, peak - GT_WORD_MIN_RANGE);
    for (age = newest; age <= oldest; age++) {
        total += gt_compute_frame_weight(history[age * stride], threshold);
    }
    duration = gt_compute_mean_q4(total, gt_compute_frame_weight(peak, threshold));
    if (!is_forced && duration < audio->gate.min_duration) return 0;
    if (!is_forced && duration > audio->gate.max_duration) return 0;

    gt_pool_word(audio, history, oldest, newest, threshold, total, features);
    times[audio->segment_count] = peak;
    for (segment = audio->segment_count; segment--;) {
        const int32_t time = segment ? times[segment] - times[segment - 1] : duration;
        times[segment] = gt_compute_log_u32((uint32_t)(16 * time + 128));
        features[segment] -= 16 * peak;
    }
    return is_forced || gt_is_within_gate(&audio->gate, features);
}

/* Returns the age of the oldest of the loudest frames among the newest frame_count. */
GT_INLINE int gt_find_peak(const gt_audio *audio, const uint8_t *history, int frame_count) {
    const int stride = (int)gt_get_channel_count(&audio->mel);
    int age, peak_age = 0;
    for (age = 1; age < frame_count; age++) {
        if (history[age * stride] >= history[peak_age * stride]) peak_age = age;
    }
    return peak_age;
}

/* Adds a frame to a steady sound's totals. A silent frame only counts towards the window. */
GT_INLINE void gt_accumulate_frame(const gt_audio *audio, const uint8_t *channels,
                                   uint32_t *totals) {
    /* The square root of the amplitude, at most 2^10. */
    const uint32_t weight = (uint32_t)(16 + (channels[0] & 15)) << (channels[0] >> 4) >> 4;
    uint32_t *channel_totals = totals + GT_TOTAL_COUNT;
    gt_size channel;
    totals[GT_FRAME_COUNT]++;
    if (!channels[0]) return;
    for (channel = 0; channel != gt_get_channel_count(&audio->mel); channel++) {
        const int32_t value = channels[channel];
        const int is_first = !totals[GT_ACTIVE_COUNT];
        const int32_t step = is_first ? 0 : value - (int32_t)channel_totals[GT_PREVIOUS];
        const int32_t average = is_first ? 16 * value : (int32_t)channel_totals[GT_AVERAGE];
        channel_totals[GT_SUM] += (uint32_t)value;
        channel_totals[GT_DEVIATION] += (uint32_t)gt_get_magnitude(value - (average >> 4));
        channel_totals[GT_STEP] += (uint32_t)gt_get_magnitude(step);
        channel_totals[GT_WEIGHTED_SUM] += weight * (uint32_t)value;
        channel_totals[GT_AVERAGE] = (uint32_t)(average + value - (average >> 4));
        channel_totals[GT_PREVIOUS] = (uint32_t)value;
        channel_totals += GT_CHANNEL_TOTAL_COUNT;
        if (!channel && step > 0) {
            totals[GT_RISE_COUNT]++;
            if ((uint32_t)step > totals[GT_MAX_RISE]) totals[GT_MAX_RISE] = (uint32_t)step;
        }
    }
    totals[GT_ACTIVE_COUNT]++;
    totals[GT_WEIGHT] += weight;
}

/* Writes statistic_count features for each channel: its mean, the logarithms of its mean deviation
 * from a moving average and of its mean step, and how far weighting by loudness moves its mean. Then
 * the fraction of frames in which the level rises, and the logarithm of the largest rise, follow. */
GT_INLINE void gt_pool_totals(const gt_audio *audio, const uint32_t *totals, int32_t *features) {
    const uint32_t count = totals[GT_ACTIVE_COUNT] + !totals[GT_ACTIVE_COUNT];
    const uint32_t *channel_totals = totals + GT_TOTAL_COUNT;
    gt_size channel, statistic;
    for (channel = 0; channel != gt_get_channel_count(&audio->mel); channel++) {
        for (statistic = 0; statistic != audio->statistic_count; statistic++, features++) {
            const int is_weighted = statistic == GT_WEIGHTED_SUM;
            const uint32_t divisor = is_weighted ? totals[GT_WEIGHT] + !totals[GT_WEIGHT] : count;
            const int32_t mean = gt_compute_mean_q4(channel_totals[statistic], divisor);
            *features = statistic == GT_SUM ? mean
                        : is_weighted       ? mean - features[-GT_WEIGHTED_SUM]
                                            : gt_compute_log_u32((uint32_t)(16 * mean + 128));
        }
        channel_totals += GT_CHANNEL_TOTAL_COUNT;
    }
    features[0] = gt_compute_mean_q4(16 * totals[GT_RISE_COUNT], count);
    features[1] = gt_compute_log_u32(64 * totals[GT_MAX_RISE] + 128);
}

GT_INLINE int32_t *gt_get_audio_features(const gt_audio *audio, uint32_t *state) {
    return (int32_t *)state + GT_HISTORY + audio->history_size + (1 << (audio->mel.frame_bits - 3));
}

/* Returns the sample in column 0 of `raw`, rounded and saturated to 16 bits, or GT_MISSING. */
GT_INLINE int32_t gt_convert_to_pcm(const gt_raw *raw) {
    const int32_t value = gt_convert_to_fixed(raw, 0, GT_SATURATION_EXPONENT(0), GT_MISSING);
    return value == GT_MISSING ? value : gt_clamp(value, INT16_MIN, INT16_MAX);
}

/* Appends a sample to the frame. Returns 1 if that is full; call gt_advance_audio then. */
GT_INLINE int gt_store_pcm(const gt_audio *audio, uint32_t *state, int16_t sample) {
    const gt_size index = (gt_size)state[GT_SAMPLE_COUNT];
    uint32_t *const pair = state + GT_HISTORY + audio->history_size + index / 2;
    *pair = *pair >> 16 | (uint32_t)(uint16_t)sample << 16;
    state[GT_SAMPLE_COUNT] = index + 1;
    return index + 1 == 1u << audio->mel.frame_bits;
}

/* Consumes the full frame or, if there is none, ends the clip and resets the state. A clip that has
 * samples but no row of features yet gets one then. Returns 1 if a row is complete. The scratch
 * arrays hold an eighth as many elements as a frame has samples, and one element per interval. */
GT_INLINE int gt_advance_audio(const gt_audio *audio, uint32_t *state, uint32_t *overlap,
                               int16_t *bands) {
    const gt_size overlap_size = 1u << (audio->mel.frame_bits - 3);
    const int is_end = state[GT_SAMPLE_COUNT] != 8 * overlap_size;
    const int is_forced = is_end && !state[GT_HAS_ANSWERED];
    uint32_t *const history = state + GT_HISTORY, *const pairs = history + audio->history_size;
    int32_t *const features = gt_get_audio_features(audio, state);
    int has_row;
    if (!state[GT_SAMPLE_COUNT]) return 0;
    if (!is_end) {
        /* A steady sound's channels replace the end of the frame. */
        uint8_t *const channels = (uint8_t *)(audio->radius ? history : pairs + overlap_size);
        const gt_size stride = gt_get_channel_count(&audio->mel) / 4;
        if (audio->radius) gt_copy_words(history + stride, history, audio->history_size - stride);
        gt_copy_words(overlap, pairs + 3 * overlap_size, overlap_size);
        gt_compute_log_mel(&audio->mel, pairs, bands, channels);
        gt_copy_words(pairs, overlap, overlap_size);
        state[GT_SAMPLE_COUNT] = 2 * overlap_size;
        if (!audio->radius) gt_accumulate_frame(audio, channels, history);
    }
    if (audio->radius) {
        const uint8_t *const frames = (const uint8_t *)history;
        const int span = is_forced ? 2 * audio->radius + 1 : audio->radius;
        const int peak_age = is_end ? gt_find_peak(audio, frames, span) : audio->radius;
        has_row = gt_detect_word(audio, frames, peak_age, is_forced, features);
    } else if ((has_row = is_forced || history[GT_FRAME_COUNT] == audio->frame_count) != 0) {
        gt_pool_totals(audio, history, features);
        gt_clear_words(history, audio->history_size);
    }
    if (has_row) state[GT_HAS_ANSWERED] = 1;
    if (is_end) gt_reset_audio(audio, state);
    return has_row;
}

#endif
