#include "cache/operators/spill.h"

#include <stdlib.h>

#include "cache/dataflow.h"
#include "store/deletions.h"

enum {
    PILE_BITS = 8,
    PILE_COUNT = 1 << PILE_BITS,
    /* These two are in terms of the memory for held groups. */
    CHUNKS_IN_MEMORY = 8 * PILE_COUNT,
    MOST_MEMORIES_ON_DISK = 64
};

struct pile {
    uint64_t chunks_stored;
    struct buffer latest; /* It follows those. */
};

struct spill {
    struct step *step;
    uint8_t part;
    struct pile piles[PILE_COUNT];
    size_t held_bytes;
    uint64_t stored_bytes;

    size_t piles_spent;
    uint64_t chunks_spent; /* Of the pile after those. */
    bool is_giving;

    struct buffer key;
    struct arena arena; /* For the chunk that is being given. */
};

void spill_open(struct step *step, uint8_t part)
{
    step->spill = memory_alloc(1, sizeof *step->spill);
    step->spill->step = step;
    step->spill->part = part;
    step->flow->spill_count++;
}

void spill_close(struct step *step)
{
    struct spill *spill = step->spill;

    if (!spill) {
        return;
    }
    for (size_t i = 0; i < PILE_COUNT; i++) {
        buffer_free(&spill->piles[i].latest);
    }
    buffer_free(&spill->key);
    arena_free(&spill->arena);
    free(spill);
    step->spill = NULL;
    step->flow->spill_count--;
}

static struct slice chunk_key(struct spill *spill, const struct pile *pile, uint64_t chunk)
{
    step_start_key(spill->step, spill->part, &spill->key);
    buffer_append_byte(&spill->key, (uint8_t)(pile - spill->piles));
    buffer_append_big_endian(&spill->key, chunk, sizeof chunk);
    return buffer_slice(&spill->key);
}

static void forget_latest(struct spill *spill, struct pile *pile)
{
    spill->held_bytes -= pile->latest.capacity;
    buffer_free(&pile->latest);
}

static void store_latest(struct spill *spill, struct pile *pile)
{
    state_put(&spill->step->epoch->state, STORE_STATE,
              chunk_key(spill, pile, pile->chunks_stored++), buffer_slice(&pile->latest));
    spill->stored_bytes += pile->latest.length;
    forget_latest(spill, pile);
}

bool spill_add(struct spill *spill, uint64_t key_hash, struct change change)
{
    size_t number = key_hash >> (64 - PILE_BITS); /* A map goes by the lowest bits. */
    struct pile *pile = &spill->piles[number];

    if (spill->is_giving || number < spill->piles_spent) {
        return false;
    }
    size_t capacity = pile->latest.capacity;

    change_encode(change, spill->step->inputs[0].width, &pile->latest);
    spill->held_bytes += pile->latest.capacity - capacity;
    if (pile->latest.length >= spill->step->epoch->held_capacity / CHUNKS_IN_MEMORY) {
        store_latest(spill, pile);
    }
    return true;
}

size_t spill_held_bytes(const struct spill *spill)
{
    return spill->held_bytes;
}

void spill_flush(struct spill *spill)
{
    for (struct pile *pile = spill->piles; pile < spill->piles + PILE_COUNT; pile++) {
        if (pile->latest.length) {
            store_latest(spill, pile);
        }
    }
}

/* A join may give far more rows than its tables have, so the disk needs a bound. */
bool spill_is_due(const struct spill *spill)
{
    return spill->piles_spent || spill->chunks_spent ||
           spill->stored_bytes / MOST_MEMORIES_ON_DISK >= spill->step->epoch->held_capacity;
}

static struct slice take_stored_chunk(struct spill *spill, const struct pile *pile)
{
    struct state *state = &spill->step->epoch->state;
    struct slice key = chunk_key(spill, pile, spill->chunks_spent++);
    struct slice chunk = {0};

    if (!state_get_once(state, key, &chunk)) {
        state_damaged(state, "a backfill's list of changes");
        return (struct slice){0};
    }
    chunk = arena_copy(&spill->arena, chunk);
    state_delete(state, STORE_STATE, key);
    return chunk;
}

static struct slice take_chunk(struct spill *spill)
{
    struct pile *pile = &spill->piles[spill->piles_spent];

    if (spill->chunks_spent < pile->chunks_stored) {
        return take_stored_chunk(spill, pile);
    }
    struct slice chunk = arena_copy(&spill->arena, buffer_slice(&pile->latest));

    forget_latest(spill, pile);
    spill->piles_spent++;
    spill->chunks_spent = 0;
    return chunk;
}

static void queue_chunk(struct spill *spill, struct slice chunk)
{
    struct decoder changes = {.rest = chunk};

    while (changes.rest.length && !changes.failed) {
        queue_push_encoded(&spill->step->inputs[0], &changes, &spill->arena);
    }
    if (changes.failed) {
        state_damaged(&spill->step->epoch->state, "a backfill's list of changes");
        spill->step->inputs[0].count = 0;
    }
}

/* Nothing else would soon rewrite the files that hold the chunks. */
static void report_deletions(struct spill *spill)
{
    struct store_deletions deletions = {.bytes = spill->stored_bytes};

    for (size_t i = 0; i < PILE_COUNT; i++) {
        deletions.count += spill->piles[i].chunks_stored;
    }
    step_start_key(spill->step, spill->part, &spill->key);
    deletions.prefix = arena_copy(&spill->arena, buffer_slice(&spill->key));
    deletions.first = deletions.prefix;
    deletions.last = chunk_key(spill, &spill->piles[PILE_COUNT - 1], UINT64_MAX);
    store_note_deletions(spill->step->epoch->state.store, &deletions);
}

void spill_give_back(struct spill *spill)
{
    struct step *step = spill->step;

    queue_chunk(spill, take_chunk(spill));
    spill->is_giving = true;
    do {
        arena_reset(&step->arena);
        step->class->run(step);
    } while (!queue_is_empty(&step->inputs[0]));
    spill->is_giving = false;
    arena_reset(&spill->arena);
    if (spill->piles_spent == PILE_COUNT) {
        report_deletions(spill);
        spill_close(step);
    }
}

void spill_save(const struct step *step, struct buffer *out)
{
    const struct spill *spill = step->spill;

    buffer_append_byte(out, spill != NULL);
    if (!spill) {
        return;
    }
    buffer_append_varint(out, spill->stored_bytes);
    buffer_append_byte(out, (uint8_t)spill->piles_spent);
    buffer_append_varint(out, spill->chunks_spent);
    for (size_t i = 0; i < PILE_COUNT; i++) {
        buffer_append_varint(out, spill->piles[i].chunks_stored);
    }
}

void spill_restore(struct step *step, uint8_t part, struct decoder *saved)
{
    if (!decode_byte(saved)) {
        return;
    }
    if (!step->spill) {
        spill_open(step, part);
    }
    struct spill *spill = step->spill;

    spill->stored_bytes = decode_varint(saved);
    spill->piles_spent = decode_byte(saved);
    spill->chunks_spent = decode_varint(saved);
    for (size_t i = 0; i < PILE_COUNT; i++) {
        spill->piles[i].chunks_stored = decode_varint(saved);
    }
}
