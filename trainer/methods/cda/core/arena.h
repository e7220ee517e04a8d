/* An arena of zero-initialised allocations, which are checked once and freed together. */
#ifndef CDA_ARENA_H
#define CDA_ARENA_H

#include <stdlib.h>

typedef union cda_block {
    union cda_block *previous;
    double alignment[2];
} cda_block;

typedef struct {
    cda_block *last;
    int failed;
} cda_arena;

#define NEW(arena, type, count) ((type *)cda_arena_allocate(arena, sizeof(type) * (count)))

static inline void *cda_arena_allocate(cda_arena *arena, size_t byte_count)
{
    cda_block *block = calloc(1, sizeof(cda_block) + byte_count);
    if (!block) {
        arena->failed = 1;
        return NULL;
    }
    block->previous = arena->last;
    arena->last = block;
    return block + 1;
}

/* Returns -1 if any allocation failed, else 0. */
static inline int cda_arena_free(cda_arena *arena)
{
    while (arena->last) {
        cda_block *block = arena->last;
        arena->last = block->previous;
        free(block);
    }
    return -arena->failed;
}

#endif
