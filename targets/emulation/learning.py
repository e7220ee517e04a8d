"""Running a learner on a core, and comparing its state with the host's after each update."""

from dataclasses import dataclass

import numpy as np

from geotiny.codegen.c import get_environment
from geotiny.model import IntegerModel
from geotiny.model.learning import get_learner
from geotiny.model.stages.base import PENDING
from geotiny.model.stream import Stream
from geotiny.targets.emulation.building import Build, read_section_sizes
from geotiny.targets.emulation.measurement import get_max_batch_size, measure_entry
from geotiny.targets.learning_exercise import build_exercise

_COMMANDS = ("init", "learn", "score", "forget", "reset", "sensitivity", "save", "dump")
_MAX_ROW_COUNT = 200  # more than fill any learner's slots
_MIN_OUTPUT_COUNT = 8


@dataclass(frozen=True)
class LearningResult:
    """The field names are the keys of `learning` in `geotiny simulate --json`.

    `mismatches` counts the updates after which any byte of the state differs from the host's, and
    the predictions that then differ. The sizes are those of all the budgeted functions together.
    The costs are those of the slowest call of each kind.
    """

    updates: int
    mismatches: int
    learner_bytes: int
    flash_bytes: int | None
    ram_bytes: int
    update_cost: int | None
    prediction_cost: int | None


def render_learner_adapter(model: IntegerModel) -> dict[str, str]:
    template = get_environment("geotiny.targets").get_template("learner_adapter.c.j2")
    source = template.render(model=model, commands=_COMMANDS, output_count=_count_outputs(model))
    return {"learner_adapter.c": source}


def list_budgeted_symbols(model: IntegerModel, name: str) -> list[str]:
    functions = get_learner(model).list_budgeted_functions(bool(model.front_end))
    if not model.front_end:  # it shares the frozen stages, so linking it too costs little
        functions.append(model.task.get_budgeted_entry(False).name)
    return [f"{name}_{function}" for function in functions]


def simulate_learning(build: Build, model: IntegerModel, stream: Stream) -> LearningResult:
    """`build` must include `render_learner_adapter`. Only the start of a long stream is used."""
    learner, output_count = get_learner(model), _count_outputs(model)
    learner_bytes = learner.get_memory().state
    argument_count = 1 if learner.teachable_class_count else learner.score_count
    no_sample = Stream.from_rows(np.zeros((1, len(model.columns))))

    def encode(command: str, samples: Stream = no_sample, arguments: object = 0) -> np.ndarray:
        words = np.zeros((len(samples), 2 + argument_count), np.int32)
        words[:, 0] = samples.is_restart & (samples is not no_sample)
        words[:, 1] = _COMMANDS.index(command)
        values = np.array(arguments)
        words[:, 2:] = values.view(np.int32) if values.dtype == np.float32 else values
        with np.errstate(over="ignore"):
            return np.hstack([samples.samples.astype(np.float32), words.view(np.float32)])

    offsets = range(0, learner_bytes, 4 * output_count)
    dump = np.vstack([encode("save"), *(encode("dump", arguments=offset) for offset in offsets)])
    # The state lasts for one run: a third of it each for learning, for dumps and for predictions.
    max_length = get_max_batch_size(dump.shape[1], output_count) // 3
    row_count = int(np.clip(max_length // len(dump) - 8, 1, _MAX_ROW_COUNT))
    exercise = build_exercise(model, stream[:max_length], row_count)
    blocks = [encode("init")]
    for step in exercise.steps:
        blocks += [encode(step.command, step.samples or no_sample, step.arguments), dump]
    blocks.append(encode("score", exercise.stream))
    run = measure_entry(build, "run_command", np.vstack(blocks), "int32_t", output_count)

    _, *spans, scored = np.split(np.arange(len(run.costs)), np.cumsum(list(map(len, blocks[:-1]))))
    mismatch_count = 0
    for step, update, dumped in zip(exercise.steps, spans[::2], spans[1::2], strict=True):
        statuses = run.return_values[[*update, dumped[0]]].tolist()
        saved_bytes = run.scores[dumped[1:]].tobytes()[:learner_bytes]
        expected_statuses = [PENDING] * (len(update) - 1) + [0, 0]
        mismatch_count += (statuses, saved_bytes) != (expected_statuses, step.saved_bytes)
    scores = run.scores[scored, : learner.score_count]
    mismatch_count += exercise.expected.find_mismatches(run.return_values[scored], scores).sum()
    has_cost = bool(run.unit and exercise.steps)
    symbols = list_budgeted_symbols(model, "model")
    return LearningResult(
        updates=len(exercise.steps),
        mismatches=int(mismatch_count),
        learner_bytes=learner_bytes,
        flash_bytes=run.flash_bytes and read_section_sizes(build.link_entry(*symbols)).flash,
        ram_bytes=run.ram_bytes,
        update_cost=int(run.costs[np.concatenate(spans[::2])].max()) if has_cost else None,
        prediction_cost=int(run.costs[scored].max()) if has_cost else None,
    )


def _count_outputs(model: IntegerModel) -> int:
    return max(get_learner(model).score_count, _MIN_OUTPUT_COUNT)
