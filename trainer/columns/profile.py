"""The fill values, ranges and pooled categories of the user's columns."""

from dataclasses import dataclass, replace
from typing import Any, Self

from msgspec import structs

from geotiny import limits
from geotiny.model import IntegerModel
from geotiny.model.stages.input_scale import InputScale
from geotiny.model.summary import ColumnRange
from geotiny.trainer.columns.ranges import fit_column_ranges
from geotiny.trainer.data import Dataset
from geotiny.trainer.data.sentinels import describe_sentinels
from geotiny.trainer.estimators.scaling import count_pooled_categories
from geotiny.trainer.estimators.sentinels import NO_SENTINELS, Sentinels, find_sentinels
from geotiny.trainer.training_set import TrainingSet


@dataclass(frozen=True)
class ColumnProfile:
    """`notes` are the reader's, and those about the columns."""

    sentinels: Sentinels = NO_SENTINELS
    ranges: tuple[ColumnRange, ...] = ()
    notes: tuple[str, ...] = ()
    input_scale: InputScale | None = None

    @property
    def has_stages(self) -> bool:
        return bool(self.sentinels or self.input_scale)

    def attach(self, model: IntegerModel) -> IntegerModel:
        """The model, preceded by the stages that prepare the user's row."""
        model = self.sentinels.attach(model)
        if self.input_scale:
            return structs.replace(model, stages=(self.input_scale, *model.stages))
        return model

    insert_placeholder = attach

    @classmethod
    def from_data(cls, source: Any, data: TrainingSet) -> Self:
        """`source` is the user's own `X`, from which `data` was made."""
        data = data if data.is_supervised else data.select_rows(data.y == 0)
        sentinels = find_sentinels(source, data.X, data.class_indices, data.categorical)
        if isinstance(source, Dataset):
            notes = list(source.notes)
        else:
            notes = describe_sentinels(dict(sentinels.values), data.columns)
        ranges = fit_column_ranges(replace(data, X=sentinels.mask(data.X)))
        return cls(sentinels, ranges, (*notes, *_format_category_notes(data)))


def _format_category_notes(data: TrainingSet) -> list[str]:
    counts = {index: count_pooled_categories(data.X[:, index]) for index in data.categorical}
    items = [f"{count:,} in {data.columns[i].name!r}" for i, count in counts.items() if count]
    if not items:
        return []
    return [
        f"Pooled the rarest categories with unseen ones: {', '.join(items)}. A category needs two "
        f"rows, and a column keeps at most {limits.MAX_CATEGORY_COUNT:,}."
    ]
