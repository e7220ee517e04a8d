from oracle.arithmetic import clamp_value


def apply_stage(stage, record):
    score = record.scores[stage.normal_class] + stage.offset
    record.scores[stage.normal_class] = clamp_value(score, 1 - 2**30, 2**30 - 1)
    record.prediction = record.scores.index(max(record.scores))
