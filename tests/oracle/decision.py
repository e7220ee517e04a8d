from itertools import combinations

from oracle.arithmetic import clamp_value, zip_arrays


def apply_stage(stage, record):
    scores = record.heads
    if stage.rule == "threshold":
        scores = [0, record.heads[0]]
    elif stage.rule == "pairs":
        scores = [0] * stage.class_count
        pairs = zip_arrays(stage.positive_class, stage.negative_class)
        for head, (positive_class, negative_class) in zip(record.heads, pairs, strict=True):
            scores[positive_class] += clamp_value(head, stage.vote_min, stage.vote_max)
            scores[negative_class] += clamp_value(-head, stage.vote_min, stage.vote_max)
    elif stage.rule == "tournament":
        scores = [0] * stage.class_count
        pairs = combinations(range(stage.class_count), 2)
        for head, (low_class, high_class) in zip(record.heads, pairs, strict=True):
            scores[low_class if head > 0 else high_class] -= abs(head)
    record.scores = scores
    if stage.rule == "labels":
        record.prediction = sum(1 << label for label, score in enumerate(scores) if score > 0)
    else:
        record.prediction = scores.index(max(scores))
