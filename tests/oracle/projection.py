from oracle.arithmetic import clamp_value, compute_dense


def apply_stage(stage, record):
    outputs = compute_dense(stage.layer, record.activations)
    outputs = [clamp_value(value, 0, stage.activation_max) for value in outputs]
    if stage.top_k:
        indices = range(len(outputs))
        top_indices = sorted(indices, key=lambda index: -outputs[index])[: stage.top_k]
        outputs = [int(index in top_indices) for index in indices]
    record.activations = outputs
