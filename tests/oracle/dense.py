from oracle.arithmetic import compute_dense


def apply_stage(stage, record):
    record.heads = compute_dense(stage, record.activations)
