from itertools import islice

from oracle.arithmetic import compute_distances


def apply_stage(stage, record):
    distances = iter(compute_distances(stage.vectors, record.activations))
    record.scores = [-min(islice(distances, size)) for size in stage.class_sizes.tolist()]
    record.prediction = record.scores.index(max(record.scores))
