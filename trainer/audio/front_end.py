"""The audio stage as the front end of a fit."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from msgspec import structs

from geotiny.model import Column, IntegerModel
from geotiny.model.clips import PCM_COLUMN, Clips
from geotiny.model.footprint import price_terms
from geotiny.model.formats.encoding import encode_json
from geotiny.model.stages.audio import Audio, WordGate
from geotiny.trainer.audio import augmentation
from geotiny.trainer.audio.augmentation import Augmentation
from geotiny.trainer.audio.designs import SoundShape, list_stages
from geotiny.trainer.audio.probe import estimate_loss
from geotiny.trainer.audio.word_gate import fit_word_gate
from geotiny.trainer.budget import Budget, BudgetError
from geotiny.trainer.compression.student_config import StudentConfig
from geotiny.trainer.front_end import FeatureSelector, FittedFrontEnd, FrontEndTrainer
from geotiny.trainer.tasks.classification.candidates import DistillationCache, DistilledCandidate
from geotiny.trainer.training_set import TrainingSet

_BATCH_CLIP_COUNT = 64
_VECTORS_PER_CLASS = 3
_MAX_PROBE_ROW_COUNT = 800
# A less preferred design must have this fraction of the loss, less a margin for near-perfect ones.
_LOSS_RATIO, _LOSS_MARGIN = 0.88, 0.03
_MAX_COPY_COUNT, _MAX_AUGMENTED_ROW_COUNT = 8, 24_000
# A budget for several cores gives way to one for fewer if their code takes this much more of it,
# or leaves less than this fraction of the features.
_MAX_PORTABILITY_FRACTION, _MIN_PORTABLE_WIDTH = 0.15, 0.7


def extract_rows(stage: Audio, clips: Clips) -> tuple[np.ndarray, np.ndarray]:
    """The features of each clip's loudest word or first window, and whether a stream would report
    it too, rather than only the end of the clip."""
    rows, is_reported = [], []
    for start in range(0, len(clips.samples), _BATCH_CLIP_COUNT):
        batch = Clips(clips.samples[start : start + _BATCH_CLIP_COUNT], clips.rate_hz)
        stream = batch.build_stream()
        ends, features = map(np.concatenate, zip(*stage.extract_features(stream), strict=True))
        owners = stream.source_rows[ends]
        order = np.lexsort((-stage.get_priorities(features), owners))
        selected = order[np.unique(owners[order], return_index=True)[1]]
        rows.append(features[selected].astype(np.float32))
        is_reported.append(np.isfinite(stream.samples[ends[selected], 0]))
    return np.concatenate(rows), np.concatenate(is_reported)


@dataclass(eq=False)
class AudioTrainer(FrontEndTrainer):
    """The table's `row_ids` index `clips`."""

    clips: Clips
    shape: SoundShape
    row_noun: str
    # Folds share their rows, and features depend on no label.
    _clips_by_rate: dict[int, Clips] = field(default_factory=dict)
    _rows_by_design: dict[tuple, dict[int, tuple]] = field(default_factory=dict)

    def count_typical_terms(self) -> Counter[str]:
        return list_stages(self.shape, Budget(), is_supervised=True)[0].count_code_terms()

    def fit(self, data: TrainingSet, task: FeatureSelector, budget: Budget) -> "AudioFrontEnd":
        stages = list_stages(self.shape, budget, is_supervised=data.is_supervised)
        _require_portability(stages[0], self.shape, budget, is_supervised=data.is_supervised)
        if not data.is_supervised:  # altered copies would no longer be normal
            return AudioFrontEnd(self, stages[0])
        sample = data.select_rows(np.sort(data.draw_shuffled_indices(_MAX_PROBE_ROW_COUNT)))
        front_end = _select_front_end([AudioFrontEnd(self, s) for s in stages], sample)
        strong = augmentation.STEADY_AUGMENTATION
        if front_end.stage.words:
            strong = augmentation.WORD_AUGMENTATION
        choices = [strong] * bool(data.classes) + [augmentation.MILD_AUGMENTATION]
        front_end = _select_front_end(
            [replace(front_end, augmentation=choice, copy_count=1) for choice in choices], sample
        )
        copy_count = int(np.clip(_MAX_AUGMENTED_ROW_COUNT // len(data), 1, _MAX_COPY_COUNT))
        stage, gate = front_end.stage, None
        if front_end.augmentation is augmentation.WORD_AUGMENTATION:
            copies = [self.compute_rows(stage, data, strong, copy) for copy in range(copy_count)]
            X, is_reported = map(np.concatenate, zip(*copies, strict=True))
            gate = fit_word_gate(stage, X, is_reported, np.tile(data.strata, copy_count))
        return replace(front_end, copy_count=copy_count, gate=gate)

    def list_candidates(self, data: TrainingSet) -> list[DistilledCandidate]:
        """A few prototypes a class generalise to new speakers, where many learn the known ones."""
        if data.class_indices is None or not data.is_supervised:
            return []
        cache, count = DistillationCache("learned"), _VECTORS_PER_CLASS * len(data.classes)
        configs = (StudentConfig("nearest", w, count, noise=0.4, sparsity=0.04) for w in (24, 32))
        return [DistilledCandidate(cache, config) for config in configs]

    def get_clips(self, row_ids: np.ndarray, rate_hz: int) -> Clips:
        if rate_hz not in self._clips_by_rate:
            self._clips_by_rate[rate_hz] = self.clips.resample(rate_hz)
        return self._clips_by_rate[rate_hz].select_clips(row_ids)

    def compute_rows(
        self, stage: Audio, data: TrainingSet, changes: Augmentation | None = None, copy: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """`extract_rows` of these rows' clips or of one augmented copy of each."""
        assert data.row_ids is not None
        known = self._rows_by_design.setdefault((encode_json(stage), changes, copy), {})
        missing = np.setdiff1d(data.row_ids, list(known))
        margin = stage.length * 9 // 16 if stage.words else 0
        for start in range(0, len(missing), _BATCH_CLIP_COUNT):
            row_ids = missing[start : start + _BATCH_CLIP_COUNT]
            clips = self.get_clips(row_ids, stage.rate_hz)
            if changes:
                generators = (np.random.default_rng([data.seed, copy, i]) for i in row_ids)
                copies = map(changes.apply, clips.samples, [margin] * len(row_ids), generators)
                clips = replace(clips, samples=tuple(copies))
            results = zip(*extract_rows(stage, clips), strict=True)
            known.update(zip(row_ids, results, strict=True))
        rows, is_reported = zip(*(known[row_id] for row_id in data.row_ids), strict=True)
        return np.array(rows), np.array(is_reported)


@dataclass(frozen=True, eq=False)
class AudioFrontEnd(FittedFrontEnd):
    """The rows to fit to come from `stage` alone, and the rows to score through the `gate` too."""

    trainer: AudioTrainer
    stage: Audio
    augmentation: Augmentation | None = None
    copy_count: int = 0
    gate: WordGate | None = None

    @cached_property
    def gated_stage(self) -> Audio:
        return structs.replace(self.stage, gate=self.gate)

    def extract_features(self, data: TrainingSet) -> TrainingSet:
        assert data.row_ids is not None
        clips = self.trainer.get_clips(data.row_ids, self.stage.rate_hz)
        return self._replace_features(data, extract_rows(self.gated_stage, clips)[0])

    def build_training_set(self, data: TrainingSet) -> TrainingSet:
        rows = self._replace_features(data, self.trainer.compute_rows(self.stage, data)[0])
        copies = [
            self.trainer.compute_rows(self.stage, data, self.augmentation, copy)[0]
            for copy in range(self.copy_count)
        ]
        sources = np.tile(np.arange(len(data)), self.copy_count)
        return rows.append_augmented(np.concatenate(copies), sources) if copies else rows

    def _replace_features(self, data: TrainingSet, X: np.ndarray) -> TrainingSet:
        columns = tuple(map(Column, self.stage.format_feature_names(())))
        return replace(data, X=X, columns=columns, has_signal_features=True)

    def attach(self, model: IntegerModel) -> IntegerModel:
        stages, rate_hz = (self.gated_stage, *model.stages), float(self.stage.rate_hz)
        return structs.replace(model, columns=(PCM_COLUMN,), stages=stages, sample_rate_hz=rate_hz)


def _require_portability(
    stage: Audio, shape: SoundShape, budget: Budget, *, is_supervised: bool
) -> None:
    code_bytes = [price_terms(stage.count_code_terms(), core).flash for core in budget.cores]
    max_code_bytes = code_bytes[0] + _MAX_PORTABILITY_FRACTION * (budget.flash or np.inf)
    first_core = replace(budget, cores=budget.cores[:1])
    best_width = list_stages(shape, first_core, is_supervised=is_supervised)[0].width
    if max(code_bytes) > max_code_bytes or stage.width < _MIN_PORTABLE_WIDTH * best_width:
        raise BudgetError("The budget is too small to hold on all of its cores.")


def _select_front_end(front_ends: list[AudioFrontEnd], sample: TrainingSet) -> AudioFrontEnd:
    """The first, unless a later one is clearly better."""
    if len(front_ends) == 1:
        return front_ends[0]
    losses = [estimate_loss(front_end.build_training_set(sample)) for front_end in front_ends]
    tolerated = min(losses) / _LOSS_RATIO + _LOSS_MARGIN
    return next(f for f, loss in zip(front_ends, losses, strict=True) if loss <= tolerated)
