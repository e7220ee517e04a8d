import math
import struct

from oracle.arithmetic import MISSING_READING


def _passes_split(forest, split, row):
    value, rule = row[forest.column[split]], forest.rule[split]
    (threshold,) = struct.unpack("f", struct.pack("i", forest.threshold_bits[split]))
    if math.isnan(value) if isinstance(value, float) else value == MISSING_READING:
        return rule == 1
    if rule == 2:
        return value == threshold
    return value < threshold if math.copysign(1, threshold) < 0 else value > threshold


def find_leaves(forest, row):
    """Return the leaf that the row reaches in each tree."""
    nodes = forest.nodes.tolist()[::-1]

    def parse_subtree():
        if (node := nodes.pop()) < 0:
            return ~node
        first, second = parse_subtree(), parse_subtree()
        return first if _passes_split(forest, node, row) else second

    leaves = []
    while nodes:
        leaves.append(parse_subtree())
    return leaves
