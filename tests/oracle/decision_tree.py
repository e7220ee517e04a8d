from oracle.forest import find_leaves


def apply_stage(stage, record):
    (leaf,) = find_leaves(stage.forest, record.raw)
    record.prediction = int(stage.leaf_class[leaf])
    record.scores = [0] * stage.class_count
    record.scores[record.prediction] = int(stage.leaf_score[leaf])
