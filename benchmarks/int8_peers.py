"""Int8 networks on CMSIS-NN, as a stated baseline: their size and speed are computed, not run.

The constants come from 15 two-layer networks on `arm_fully_connected_s8` (header version 19.1.0),
linked for a Cortex-M0 at -Os. Each is the end of its range that favours the baseline. Networks of
over 1,000 weights took 9 to 10 instructions a weight, and smaller ones more. Rounding cost up to
0.4 points of accuracy, and here costs none. Scaling and quantising the input are free.
"""

import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property

from sklearn.exceptions import ConvergenceWarning

from benchmarks.peers import Peer, Split, build_logistic, build_mlp, scale_split

KIND = "int8"
CODE_BYTES = 2_150
BIAS_BYTES = 4
INSTRUCTIONS_PER_WEIGHT = 9
_WIDTHS = (2, 4, 6, 8, 12, 16, 24, 32)
_MAX_WIDTH = 400


class Int8Peer(Peer):
    """It has the accuracy of the float network in `sources`."""

    @property
    def weight_count(self) -> int:
        return sum(input_count * output_count for input_count, output_count in self.weight_shapes)

    @cached_property
    def flash(self) -> int:
        bias_count = sum(output_count for _, output_count in self.weight_shapes)
        return CODE_BYTES + self.weight_count + BIAS_BYTES * bias_count

    def measure_cost(self, core: str) -> float | None:
        """Return None for any core but the Cortex-M0, on which the constants were measured."""
        return INSTRUCTIONS_PER_WEIGHT * self.weight_count if core == "cortex-m0" else None


def build_int8_peers(
    split: Split, budgets: Iterable[int] = (16_384,), float_peers: Iterable[Peer] = ()
) -> Iterator[Peer]:
    """Yield a single layer, and networks with one hidden layer up to the widest in each budget.

    The networks among `float_peers`, from `build_peers` on the same split, are not trained again.
    """
    warnings.simplefilter("ignore", ConvergenceWarning)
    scaled = scale_split(split)
    linear = build_logistic(scaled)
    [(input_count, output_count)] = linear.weight_shapes
    fixed_bytes = CODE_BYTES + BIAS_BYTES * output_count
    unit_bytes = input_count + BIAS_BYTES + output_count
    max_widths = {min(_MAX_WIDTH, (budget - fixed_bytes) // unit_bytes) for budget in budgets}
    trained = {peer.weight_shapes[0][1]: peer for peer in float_peers if peer.kind == "MLP"}
    widths = sorted(width for width in {*_WIDTHS, *max_widths, *trained} if width > 0)
    for peer in (linear, *(trained.get(width) or build_mlp(scaled, width) for width in widths)):
        yield Int8Peer(KIND, peer.sources, peer.rows, peer.y, weight_shapes=peer.weight_shapes)
