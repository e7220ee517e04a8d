from oracle.arithmetic import compand_value


def apply_stage(stage, record):
    candidates = []
    for index, point in enumerate(stage.points.tolist()):
        step = int(stage.step[index]) << stage.step_shift
        weights = [16] * len(point) if stage.weights is None else stage.weights[index].tolist()
        terms = [
            min(weight * abs(activation - 2**14 - code * step) // 16, 2**16 - 1) ** 2
            for weight, activation, code in zip(weights, record.activations, point, strict=True)
        ]
        distance = (int(stage.radius[index]) << stage.radius_shift) ** 2 + sum(terms)
        candidates.append((min(distance, 2**32 - 1), index, terms.index(max(terms))))
    (nearest, _, top_input), (second_nearest, _, _) = sorted(candidates)[:2]
    score = compand_value(nearest, 128) + compand_value(second_nearest, 128) + stage.offset
    if stage.input_indices is not None:
        top_input = int(stage.input_indices[top_input])
    record.scores, record.prediction = [score, top_input], int(score > stage.threshold)
