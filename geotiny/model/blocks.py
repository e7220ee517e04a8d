"""Large batches in cache-sized blocks of rows, on all cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_BLOCK_CELL_COUNT = 2**19
_MAX_BLOCK_CELL_COUNT = 2**21
_MIN_BLOCK_ROW_COUNT = 256


def in_blocks(process_block: Callable[[slice], None], row_count: int, width: int) -> None:
    """`process_block` must spend its time in C without the GIL, or the threads do not overlap."""
    min_row_count = min(_MIN_BLOCK_ROW_COUNT, _MAX_BLOCK_CELL_COUNT // width + 1)
    step = max(min_row_count, _BLOCK_CELL_COUNT // width)
    blocks = [slice(start, start + step) for start in range(0, row_count, step)]
    thread_count = min(len(blocks) // 2, os.cpu_count() or 1)
    if thread_count < 2:
        for block in blocks:
            process_block(block)
        return
    with ThreadPoolExecutor(thread_count) as pool:
        list(pool.map(process_block, blocks))
