"""A learnable model that has learned the user's rows."""

import numpy as np
from msgspec import structs

from geotiny.errors import GeotinyError
from geotiny.model.clips import Clips
from geotiny.model.footprint import estimate_footprint, get_core_names
from geotiny.model.inference import build_stream
from geotiny.model.integer import IntegerModel
from geotiny.model.learning import Embeddings, embed_rows, embed_stream, get_learner
from geotiny.model.schema import Label
from geotiny.model.stages.anomaly_learner import MAX_SENSITIVITY, AnomalyLearner
from geotiny.model.stages.audio import Audio
from geotiny.model.stages.base import Stage
from geotiny.model.stages.class_learner import ClassLearner
from geotiny.model.summary import Summary
from geotiny.model.tasks.anomaly import Anomaly
from geotiny.model.tasks.base import format_names

_NOTE = (
    "The model has learned since training, so it has no held-out score. Evaluate it on new data."
)


def adapt_model(
    model: IntegerModel,
    X: np.ndarray | Clips,
    labels: np.ndarray | None,
    recordings: np.ndarray | None = None,
    *,
    from_scratch: bool = False,
) -> tuple[IntegerModel, int]:
    """The model after `NAME_learn` of each row or window in turn, and the number of those.

    `labels` has the class or the values of each row or clip; a detector learns only normal rows.
    With `from_scratch`, `NAME_forget_class` is first called for each class that is taught.
    """
    learner, classes = get_learner(model), model.classes
    if from_scratch and not classes:
        raise GeotinyError("`from_scratch` does not apply to the task regression.")
    embeddings, rows = embed_data(model, X, recordings, labels if classes else None)
    if isinstance(model.task, Anomaly):
        if labels is not None:
            embeddings = embeddings[model.task.mark_normal_rows(labels)[rows]]
        targets = np.zeros(len(embeddings), int)
    else:
        assert labels is not None
        targets = labels[rows]
        if not classes and labels.reshape(len(labels), -1).shape[1] != learner.score_count:
            raise GeotinyError(
                f"The model has {learner.score_count} target(s); got y of shape {labels.shape}."
            )
    if not len(embeddings):
        requirement = model.front_end.format_input_requirement() if model.front_end else "a row"
        adjective = "normal " * isinstance(model.task, Anomaly)
        raise GeotinyError(
            f"There is nothing to learn: no {adjective}recording holds {requirement}."
        )
    if isinstance(learner, ClassLearner):
        classes, targets = _encode_classes(classes, targets, learner.class_capacity)
    state = learner.create_state()
    for class_index in np.unique(targets).tolist() if from_scratch else ():
        learner.clear_class(state, class_index, is_forgotten=True)
    learner.learn(state, embeddings.batch, targets)
    return replace_state(model, state, classes), len(embeddings)


def set_sensitivity(model: IntegerModel, sensitivity: int) -> IntegerModel:
    """The detector after `NAME_set_sensitivity`."""
    learner = get_learner(model)
    if not isinstance(learner, AnomalyLearner):
        raise GeotinyError(f"`sensitivity` does not apply to the task {model.task.name}.")
    if not isinstance(sensitivity, int | np.integer) or abs(sensitivity) > MAX_SENSITIVITY:
        raise GeotinyError(
            f"`sensitivity` must be an integer within ±{MAX_SENSITIVITY}; got {sensitivity!r}."
        )
    state = learner.create_state()
    learner.set_sensitivity(state, sensitivity)
    return replace_state(model, state)


def replace_state(
    model: IntegerModel, state: np.ndarray, classes: tuple[Label, ...] = ()
) -> IntegerModel:
    """The model whose learner starts in `state`. `classes` may add labels to a classifier's."""
    learner, task = get_learner(model), model.task
    changed: list[Stage]
    if isinstance(learner, ClassLearner) and classes:
        task = structs.replace(task, classes=classes)
        changed = [learner.replace_state(state, class_count=len(classes))]
        if model.smoothing:
            changed.append(structs.replace(model.smoothing, score_count=len(classes)))
    else:
        changed = [learner.replace_state(state)]
    by_tag = {stage.tag: stage for stage in changed}
    stages = tuple(by_tag.get(stage.tag, stage) for stage in model.stages)
    adapted = structs.replace(model, task=task, stages=stages)
    return structs.replace(adapted, summary=_summarise(model, adapted))


def _summarise(model: IntegerModel, adapted: IntegerModel) -> Summary:
    """Training's scores, charts and ranges describe the earlier model, and its data."""
    earlier, notes = (
        model.summary,
        [_NOTE, *model.summary.notes[1:] * (_NOTE in model.summary.notes)],
    )
    flash_budget = earlier.flash_budget
    flash_bytes = estimate_footprint(adapted, earlier.core).flash
    if flash_budget and any(
        estimate_footprint(model, core).flash
        <= flash_budget
        < estimate_footprint(adapted, core).flash
        for core in get_core_names()
        if core != "host"
    ):
        notes.append(
            f"What it learned is stored in flash, so it may exceed its budget of {flash_budget:,} "
            f"bytes. It takes at most {flash_bytes:,} on {earlier.core}."
        )
        flash_budget = None
    return structs.replace(
        earlier,
        assessment=None,
        contenders=(),
        diagnostics=None,
        column_ranges=(),
        notes=tuple(notes),
        flash_budget=flash_budget,
    )


def embed_data(
    model: IntegerModel,
    X: np.ndarray | Clips,
    recordings: np.ndarray | None,
    labels: np.ndarray | None,
) -> tuple[Embeddings, np.ndarray]:
    """The embeddings, and the row or clip of each. A clip of a word gives only its loudest."""
    if not isinstance(X, Clips):
        stream = build_stream(model, X, recordings, labels)
        embeddings = embed_stream(model, stream)
        return embeddings, stream.source_rows[embeddings.sample_indices]
    if not (audio := model.find_stage(Audio)):
        raise GeotinyError("The data is sound, and the model was not trained on sound.")
    stream = X.resample(audio.rate_hz).build_stream()
    ends, features = map(np.concatenate, zip(*audio.extract_features(stream), strict=True))
    owners = stream.source_rows[ends]
    if audio.words:
        order = np.lexsort((-audio.get_priorities(features), owners))
        loudest = order[np.unique(owners[order], return_index=True)[1]]
        features, owners = features[loudest], owners[loudest]
    return embed_rows(model, features, is_integer=True), owners


def _encode_classes(
    classes: tuple[Label, ...], labels: np.ndarray, capacity: int
) -> tuple[tuple[Label, ...], np.ndarray]:
    """The classes, with new labels appended in order of appearance, and each label's index."""
    if labels.ndim != 1:
        raise GeotinyError(f"Learning takes one label a row; got {labels.shape[1]}.")
    indices = {label: index for index, label in enumerate(classes)}
    targets = np.array([indices.setdefault(label, len(indices)) for label in labels.tolist()])
    new_labels = list(indices)[len(classes) :]
    if len(indices) > capacity:
        raise GeotinyError(
            f"The model can add {capacity - len(classes)} more class(es), and the data adds "
            f"{len(new_labels)}: {format_names(new_labels)}. Train it again with a larger "
            "`extra_classes`."
        )
    if any(isinstance(label, str) != isinstance(classes[0], str) for label in new_labels):
        raise GeotinyError(
            f"New labels must be of the same type as the model's, such as {classes[0]!r}; got "
            f"{format_names(list(map(repr, new_labels)))}."
        )
    return tuple(indices), targets
