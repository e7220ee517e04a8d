from oracle.forest import find_leaves


def apply_stage(stage, record):
    record.heads = stage.bias.tolist()
    for leaf in find_leaves(stage.forest, record.raw):
        record.heads[stage.leaf_output[leaf]] += int(stage.leaf_value[leaf])
