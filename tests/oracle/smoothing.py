from oracle.arithmetic import clamp_value


def apply_stage(stage, record):
    if record.is_rejected:
        return
    scores = record.scores[: stage.score_count]
    held, evidence = record.state.get(stage.tag, (record.prediction, [0] * len(scores)))
    if stage.is_binary:
        leads = [(s - stage.origin) * (-1) ** (held >> i & 1) for i, s in enumerate(scores)]
    else:
        leads = [score - max(scores[:i] + scores[i + 1 :]) for i, score in enumerate(scores)]
    evidence = [
        max(0, total + clamp_value(lead, -stage.max_lead, stage.max_lead) - stage.margin)
        for total, lead in zip(evidence, leads, strict=True)
    ]
    if stage.is_binary:
        held ^= sum(2**i for i, total in enumerate(evidence) if total > stage.threshold)
    elif max(evidence) > stage.threshold and evidence.index(max(evidence)) != held:
        held, evidence = evidence.index(max(evidence)), [0] * len(scores)
    record.state[stage.tag] = held, [total * (total <= stage.threshold) for total in evidence]
    record.prediction = held
