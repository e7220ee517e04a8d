from oracle.forest import find_leaves


def apply_stage(stage, record):
    (leaf,) = find_leaves(stage.forest, record.raw)
    if (class_index := int(stage.leaf_class[leaf])) not in (-1, record.prediction):
        record.scores[class_index] = max(record.scores) + 1
        record.prediction = class_index
