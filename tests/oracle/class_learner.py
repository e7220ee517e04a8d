"""A state is a list of bytes: one for each class, then slots of a weight, a class and a point."""

_NO_SCORE = 1 - 2**30
_FORGOTTEN = 128


def _split_slots(stage, state):
    size = stage.width + 2
    starts = range(stage.class_capacity, stage.class_capacity + stage.slot_count * size, size)
    return [state[start : start + size] for start in starts]


def _compute_distance(x, first, second):
    return sum((v - (a + b) // 2) ** 2 for v, a, b in zip(x, first[2:], second[2:], strict=True))


def _sort_slots(slots, class_index, x):
    members = [slot for slot in slots if slot[0] and slot[1] == class_index]
    return sorted(members, key=lambda slot: _compute_distance(x, slot, slot))


def _merge(slot, x, weight):
    fraction = 64 * weight // (slot[0] + weight)
    slot[2:] = [
        old + ((new - old) * fraction + 32) // 64 for old, new in zip(slot[2:], x, strict=True)
    ]
    slot[0] = min(slot[0] + weight, 8)


def learn_row(stage, state, scores, x, class_index):
    slots = _split_slots(stage, state)
    for slot in slots:
        if slot[1] != class_index and _compute_distance(x, slot, slot) <= stage.width:
            slot[0] = 0

    def count_slots(index):
        return sum(bool(slot[0]) and slot[1] == index for slot in slots)

    if free_slots := [slot for slot in slots if not slot[0]]:
        free_slots[0][:] = [1, class_index, *x]
    else:
        victim = max(slots, key=lambda slot: (count_slots(slot[1]), -slot[0]))
        others = [slot for slot in slots if slot is not victim]
        sibling, own = (
            _sort_slots(others, victim[1], victim[2:])[0],
            _sort_slots(slots, class_index, x),
        )
        victim_cost = victim[0] * _compute_distance(victim[2:], sibling, sibling)
        if own and _compute_distance(x, own[0], own[0]) <= victim_cost:
            _merge(own[0], x, 1)
        else:
            _merge(sibling, victim[2:], victim[0])
            victim[:] = [1, class_index, *x]
    header = [state[i] & _FORGOTTEN | count_slots(i) for i in range(stage.class_capacity)]
    content = header + [byte for slot in slots for byte in slot]
    state[: len(content)] = content


def apply_stage(stage, record):
    if stage.initial_state is None:
        return
    state, x, scores = stage.initial_state.tolist(), record.activations, []
    for index in range(stage.class_count):
        is_known = index < stage.factory_class_count and not state[index] & _FORGOTTEN
        gain = stage.known_class_gain if is_known else stage.new_class_gain
        nearest = _sort_slots(_split_slots(stage, state), index, x)[:2]
        learned = [-(_compute_distance(x, nearest[0], slot) * gain // 64) for slot in nearest]
        scores.append(max([record.scores[index] if is_known else _NO_SCORE, *learned]))
    record.scores, record.prediction = scores, scores.index(max(scores))
