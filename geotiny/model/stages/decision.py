"""Heads to class scores and a prediction."""

import math
from collections import Counter
from typing import Literal, Self

import numpy as np

from geotiny import limits
from geotiny.model import binding
from geotiny.model.checks import require_array, require_equal, require_range
from geotiny.model.fixed_point import SCORE_LIMIT
from geotiny.model.stages.base import Batch, Memory, Port, PortKind, Stage
from geotiny.model.tables import Table
from geotiny.runtime._host import lib

Rule = Literal["threshold", "argmax", "pairs", "tournament", "labels"]


class Decision(Stage, frozen=True, tag="decision"):
    """One score a class. The prediction is the first maximum, except with the rule "labels".

    Rules
    -----
    threshold : one head; the scores are 0 and that head
    argmax : one head a class
    pairs : an ECOC matrix, stored as each head's positive and negative class. The head, clamped to
        vote_min..vote_max, is added to the first, and its negation, clamped alike, to the second
    tournament : one head for each pair of classes, in the order of `np.triu_indices`; a positive
        head favours the second. A class scores minus the magnitudes of the heads that it loses.
        A prediction without scores computes only the heads that can change it
    labels : one head a label; the prediction has a bit for each head above 0
    """

    rule: Rule
    class_count: int
    positive_class: np.ndarray
    negative_class: np.ndarray
    vote_min: int = 0
    vote_max: int = 0

    def __post_init__(self) -> None:
        max_class_count = {"threshold": 2, "labels": limits.MAX_LABEL_COUNT}
        maximum = max_class_count.get(self.rule, limits.MAX_CLASS_COUNT)
        require_range(f"Decision.class_count with rule={self.rule}", self.class_count, 2, maximum)
        shape, last_class = (self.positive_class.size,), self.class_count - 1
        require_array("Decision.positive_class", self.positive_class, shape, 0, last_class)
        require_array("Decision.negative_class", self.negative_class, shape, 0, last_class)
        require_range("Decision.vote_min", self.vote_min, -SCORE_LIMIT, 0)
        require_range("Decision.vote_max", self.vote_max, 0, SCORE_LIMIT)

    @classmethod
    def from_rule(cls, rule: Rule, class_count: int) -> Self:
        """A decision that needs no ECOC matrix."""
        no_pairs = np.zeros(0, np.int64)
        return cls(rule, class_count, no_pairs, no_pairs)

    @property
    def head_count(self) -> int:
        return {
            "threshold": 1,
            "argmax": self.class_count,
            "pairs": self.positive_class.size,
            "tournament": math.comb(self.class_count, 2),
            "labels": self.class_count,
        }[self.rule]

    def convert_to_pairs(self) -> Self:
        """For a tournament, the decision with the same scores and an ECOC matrix; else itself."""
        if self.rule != "tournament":
            return self
        negative_class, positive_class = np.triu_indices(self.class_count, 1)
        return type(self)("pairs", self.class_count, positive_class, negative_class, -SCORE_LIMIT)

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "heads", self.head_count)
        if self.rule == "tournament":  # other stages compute all their heads at once
            require_equal("the stage before a tournament", port.producer, "dense")
        bound, pairs = port.bound, self.convert_to_pairs()
        if pairs.rule == "pairs":
            vote_counts = np.bincount(np.concatenate([pairs.positive_class, pairs.negative_class]))
            bound = int(vote_counts.max()) * min(bound, max(-pairs.vote_min, pairs.vote_max))
            require_range("the bound of a class's votes", bound, 0, SCORE_LIMIT)
        kind: PortKind = "labels" if self.rule == "labels" else "classes"
        return Port(kind, self.class_count, bound, self.tag)

    def build_tables(self) -> dict[str, Table]:
        return {"ecoc": Table.build(positive=self.positive_class, negative=self.negative_class)}

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        # The compiler fuses this loop with the one that computes the heads.
        return super().count_cost_terms(port, tables) + Counter([f"{port.producer}.{self.rule}"])

    def count_operations(self, port: Port) -> Counter[str]:
        head_steps = {"pairs": 6, "tournament": 6 + self.class_count}.get(self.rule, 1)
        return Counter(steps=head_steps * self.head_count + self.class_count)

    def get_memory(self) -> Memory:
        return Memory((4 + (self.rule == "tournament")) * self.class_count)

    def run(self, batch: Batch) -> None:
        if self.rule == "tournament":
            self.convert_to_pairs().run(batch)
            return
        require_equal("the number of heads", batch.heads.shape[1], self.head_count)
        scores = heads = np.asfortranarray(batch.heads, np.int32)
        if self.rule in ("threshold", "pairs"):
            scores = np.zeros((len(heads), self.class_count), np.int32, order="F")
        if self.rule == "threshold":
            scores[:, 1:] = heads
        if self.rule == "pairs":
            ecoc = binding.build_struct(
                positive=binding.get_pointer(self.positive_class),
                negative=binding.get_pointer(self.negative_class),
                head_count=self.head_count,
                low=self.vote_min,
                high=self.vote_max,
            )
            source, destination = map(binding.get_output_pointer, (heads, scores))
            lib.host_add_votes(ecoc, source, len(heads), destination)
        batch.scores = scores
        batch.predictions = binding.compute_predictions(scores, is_multilabel=self.rule == "labels")
