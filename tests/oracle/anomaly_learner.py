"""A state is a list of words: a header of four, then centroids of a weight, a level and a point."""

import numpy as np

from oracle.arithmetic import clamp_value, compand_value, compute_fraction, multiply_by_fraction


def _split_centroids(stage, state):
    size = stage.width + 2
    return [state[4 + i * size :][:size] for i in range(min(state[2], stage.centroid_count))]


def _list_terms(stage, x, centroid):
    differences = zip(stage.weights.tolist(), x, centroid[2:], strict=True)
    return [min((w * abs(a - b) // 16) ** 2, 2**32 - 1) for w, a, b in differences]


def _find_nearest(stage, x, centroids):
    distances = [min(256 + sum(_list_terms(stage, x, c)), 2**32 - 1) for c in centroids]
    return min(distances), centroids[distances.index(min(distances))]


def _merge(centroid, weight, values):
    fraction = compute_fraction(weight, centroid[0] + weight)
    pairs = zip(centroid[1:], values, strict=True)
    centroid[1:] = [old + multiply_by_fraction(new - old, fraction) for old, new in pairs]
    centroid[0] = min(centroid[0] + weight, 32)


def learn_row(stage, state, scores, x, class_index):
    centroids, level, deviation = _split_centroids(stage, state), stage.initial_level, 256
    state[2] = min(state[2] + 1, 32)
    if centroids:
        (distance, own), deviation = _find_nearest(stage, x, centroids), state[3]
        excess = clamp_value(
            2 * compand_value(distance, 128) - own[1], -3 * deviation, 3 * deviation
        )
        level = own[1] + excess
        deviation += multiply_by_fraction(abs(excess) - deviation, compute_fraction(1, state[2]))
    state[3] = max(deviation, 32)
    if len(centroids) < stage.centroid_count:
        centroids.append([1, level, *x])
    else:
        victim = min(centroids, key=lambda centroid: centroid[0])
        gap, sibling = _find_nearest(stage, victim[2:], [c for c in centroids if c is not victim])
        if distance // 32 <= gap // 32 * victim[0]:
            _merge(own, 1, [level, *x])
        else:
            _merge(sibling, victim[0], victim[1:])
            victim[:] = [1, level, *x]
    content = [word for centroid in centroids for word in centroid]
    state[4 : 4 + len(content)] = content


def apply_stage(stage, record):
    if stage.initial_state is None:
        return
    state = stage.initial_state.astype(np.uint8).view("<u2").tolist()
    score, top_input = record.scores
    if state[0]:
        score = stage.threshold + 2**14
    if centroids := _split_centroids(stage, state):
        distance, nearest = _find_nearest(stage, record.activations, centroids)
        excess = 2 * compand_value(distance, 128) - nearest[1] - state[3] - stage.margin
        if stage.threshold + excess < score:
            terms = _list_terms(stage, record.activations, nearest)
            score, top_input = stage.threshold + excess, terms.index(max(terms))
            if stage.input_indices is not None:
                top_input = int(stage.input_indices[top_input])
    score += state[1] - 2**16 * (state[1] >= 2**15)
    record.scores, record.prediction = [score, top_input], int(score > stage.threshold)
