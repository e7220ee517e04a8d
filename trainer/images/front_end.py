"""The image stage as the front end of a fit."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from geotiny.model import Column, IntegerModel
from geotiny.model.footprint import Footprint, price_terms
from geotiny.model.stages.confidence_limit import ConfidenceLimit
from geotiny.model.stages.image import CellGrid, Image, PixelScale
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.trainer.budget import Budget
from geotiny.trainer.front_end import FeatureSelector, FittedFrontEnd, FrontEndTrainer
from geotiny.trainer.images import grids
from geotiny.trainer.images.augmentation import warp_images
from geotiny.trainer.images.probe import compute_probe_loss
from geotiny.trainer.training_set import TrainingSet

_MAX_COPY_COUNT = 4
_MAX_AUGMENTED_ROW_COUNT = 240_000
_PROBE_ROW_COUNT = 1_000
_MIN_FLASH_PER_FEATURE = 13  # bytes; with less, the model cannot weigh most of the features
_MAX_FEATURE_COUNT = 400
_MAX_BUDGET_FRACTION = 0.6
_DOUBLING_PENALTY = 1.01  # the factor by which twice the features must lower the loss


@dataclass(frozen=True)
class ImageFrontEnd(FittedFrontEnd):
    """`stage` outputs every feature of its grid. `is_warped` adds warped copies to fit to."""

    stage: Image
    raw_columns: tuple[Column, ...]
    is_warped: bool = False

    def extract_features(self, data: TrainingSet) -> TrainingSet:
        columns = tuple(map(Column, self.stage.grid.format_feature_names()))
        return replace(data, X=self._extract(data.X), columns=columns, holds_activations=True)

    def build_training_set(self, data: TrainingSet) -> TrainingSet:
        count = min(_MAX_COPY_COUNT, _MAX_AUGMENTED_ROW_COUNT // len(data) - 1)
        return self.augment(data, count if self.is_warped else 0)

    def augment(self, data: TrainingSet, copy_count: int) -> TrainingSet:
        """The features of the images, and of `copy_count` warped copies of each."""
        features, rng = self.extract_features(data), np.random.default_rng(data.seed)
        if copy_count < 1:
            return features
        copies = [
            self._extract(warp_images(data.X, self.stage.shape, rng)) for _ in range(copy_count)
        ]
        return features.append_augmented(np.vstack(copies), np.tile(range(len(data)), copy_count))

    def _extract(self, pixels: np.ndarray) -> np.ndarray:
        return self.stage.extract_features(pixels).astype(np.uint8)

    def attach(self, model: IntegerModel) -> IntegerModel:
        """Only the features that are read are kept, and the stage absorbs their quantiser.

        Bounded features cannot be far from the training range, so no confidence limit is needed.
        """
        stages = [stage for stage in model.stages if not isinstance(stage, ConfidenceLimit)]
        used, first = np.unique(np.hstack([s.source_columns for s in stages])), stages[0]
        is_only_reader = not any(stage.source_columns.size for stage in stages[1:])
        if (
            isinstance(first, InputQuantiser)
            and np.array_equal(first.column, used)
            and is_only_reader
        ):
            image, stages = self.stage.absorb_quantiser(first), stages[1:]
        else:
            image = self.stage.select_features(used)
        new_index = np.searchsorted(used, np.arange(self.stage.width))
        row_stages = (stage.remap_columns(new_index) for stage in stages)
        return structs.replace(model, columns=self.raw_columns, stages=(image, *row_stages))


@dataclass(frozen=True)
class ImageTrainer(FrontEndTrainer):
    """The table holds 8-bit pixels. See `fit_pixel_scale` for `scale` and `stretch`."""

    shape: tuple[int, int]
    scale: PixelScale
    stretch: float
    raw_columns: tuple[Column, ...]

    row_noun = "images"

    def count_typical_terms(self) -> Counter[str]:
        return Counter(["image", "image.selected"])

    def fit(self, data: TrainingSet, task: FeatureSelector, budget: Budget) -> ImageFrontEnd:
        """Choose the grid, and then whether to warp, by a probe on a sample of the images."""
        if not data.is_supervised:
            sized = (grids.build_grid(self.shape, count, "both") for count in (4, 3, 2))
            fallback = grids.build_grid(self.shape, 4, "intensity")
            return self._build(next((g for g in sized if self._suits(g, budget)), fallback))
        sample = data.select_rows(np.sort(data.draw_shuffled_indices(_PROBE_ROW_COUNT)))
        front_end = self._build(self._select_grid(sample, budget))
        # A target that depends on the position or the angle is not that of a warped copy.
        half = data.select_rows(np.sort(data.draw_shuffled_indices(_PROBE_ROW_COUNT // 2)))
        plain, warped = (compute_probe_loss(front_end.augment(half, count)) for count in (0, 1))
        return replace(front_end, is_warped=warped < plain)

    def _select_grid(self, sample: TrainingSet, budget: Budget) -> CellGrid:
        def compute_cost(grid: CellGrid) -> float:
            loss = compute_probe_loss(self._build(grid).extract_features(sample))
            return loss * _DOUBLING_PENALTY ** np.log2(grid.feature_count)

        candidates = [grid for grid in grids.list_grids(self.shape) if self._suits(grid, budget)]
        candidates = candidates or [grids.build_grid(self.shape, 4, "intensity")]
        scored = [(compute_cost(grid), grid) for grid in candidates]
        if with_gradients := [pair for pair in scored if pair[1].has_gradients]:
            both = structs.replace(min(with_gradients, key=_get_cost)[1], channels="both")
            if budget.admits_front_end(self._build(both).stage, Footprint(0, 0)):
                scored.append((compute_cost(both) * _DOUBLING_PENALTY, both))
        return min(scored, key=_get_cost)[1]

    def _suits(self, grid: CellGrid, budget: Budget) -> bool:
        """Whether the stage leaves room for a model of its features."""
        max_count = min(_MAX_FEATURE_COUNT, (budget.flash or 2**30) // _MIN_FLASH_PER_FEATURE)
        if grid.has_gradients and grid.feature_count > max_count:
            return False
        stage = self._build(grid).stage.select_features(np.arange(1))
        if not budget.admits_front_end(stage, Footprint(0, 0)):
            return False
        code = [price_terms(stage.count_options(), core) for core in budget.cores]
        sizes = max(size.flash for size in code), stage.get_memory().stack
        return all(
            limit is None or size <= _MAX_BUDGET_FRACTION * limit
            for size, limit in zip(sizes, (budget.flash, budget.ram), strict=True)
        )

    def _build(self, grid: CellGrid) -> ImageFrontEnd:
        return ImageFrontEnd(grids.build_stage(grid, self.scale, self.stretch), self.raw_columns)


def _get_cost(pair: tuple[float, CellGrid]) -> float:
    return pair[0]
