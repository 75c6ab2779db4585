#include "connect/ingest/replay.h"

static void raise_generation(struct ingest_table *table)
{
    table->facts.generation++;
    table->facts.swept_ms = 0;
    table->must_reload = true;
}

static bool precedes_truncate(const struct table_facts *facts, const struct event *event)
{
    const struct source_position *truncate = &facts->truncated_at;

    if (!facts->truncated_generation || facts->truncate_is_of_old_log) {
        return false;
    }
    if (event->kind == EVENT_READ) {
        return truncate->kind == event->position.kind && event->position.major <= truncate->major;
    }
    return position_compare(&event->position, truncate) < 0;
}

void replay_truncate(struct ingest_table *table, const struct event *event)
{
    struct table_facts *facts = &table->facts;
    bool is_same = facts->truncated_generation && event->position.kind != POSITION_NONE &&
                   position_compare(&event->position, &facts->truncated_at) == 0;

    if (!is_same && !precedes_truncate(facts, event)) {
        raise_generation(table);
        facts->truncated_generation = facts->generation;
        facts->truncated_at = event->position;
        facts->truncate_is_of_old_log = false;
        facts->row_count = 0;
    }
}

/* Snapshots */

/* A snapshot's mark is the time of the first of its rows to be met, unless that is out of order. */
static struct snapshot add_snapshot(struct table_facts *facts,
                                    const struct source_position *position)
{
    struct snapshot latest = facts->snapshots[0];
    struct snapshot added = {position->major, (uint64_t)position->time_ms + TABLE_SNAPSHOTS_KEPT};
    size_t place = 0;

    if (added.major > latest.major && added.mark <= latest.mark) {
        added.mark = latest.mark + 1;
    } else if (added.major < latest.major && added.mark <= latest.mark + POSITION_MUCH_LATER_MS) {
        added.mark = added.mark < latest.mark ? added.mark : latest.mark - 1;
    }
    while (place < TABLE_SNAPSHOTS_KEPT - 1 && facts->snapshots[place].mark > added.mark) {
        place++;
    }
    memmove(&facts->snapshots[place + 1], &facts->snapshots[place],
            (TABLE_SNAPSHOTS_KEPT - 1 - place) * sizeof added);
    facts->snapshots[place] = added;
    if (place == 0 && added.major <= facts->truncated_at.major &&
        position_is_much_later(position, &facts->truncated_at)) {
        facts->truncate_is_of_old_log = true;
    }
    return added;
}

static struct snapshot find_snapshot(struct table_facts *facts, const struct event *event)
{
    facts->snapshots_have_one_position |= event->begins_snapshot;
    for (size_t i = 0; i < TABLE_SNAPSHOTS_KEPT; i++) {
        if (facts->snapshots[i].major == event->position.major) {
            return facts->snapshots[i];
        }
    }
    return add_snapshot(facts, &event->position);
}

static uint64_t *partition_mark(struct ingest_table *table, size_t partition)
{
    struct table_facts *facts = &table->facts;

    while (facts->partition_count <= partition) {
        facts->partition_marks = arena_extend(&table->arena, facts->partition_marks,
                                              facts->partition_count, sizeof(uint64_t));
        facts->partition_count++;
    }
    return &facts->partition_marks[partition];
}

static bool admit_read(struct ingest_table *table, const struct event *event, uint64_t *mark,
                       struct entry *entry)
{
    struct table_facts *facts = &table->facts;
    struct snapshot snapshot = find_snapshot(facts, event);
    bool is_overtaken =
        entry->position.kind == event->position.kind && entry->position.major > snapshot.major;
    bool is_news = snapshot.mark > entry->snapshot_mark && snapshot.mark >= facts->replacing.mark &&
                   !precedes_truncate(facts, event) &&
                   (!is_overtaken || position_is_much_later(&event->position, &entry->position));

    /* Rows that each have a position of their own are no snapshot of the whole table. */
    facts->snapshots_have_one_position |= is_news && snapshot.mark == *mark;
    *mark = snapshot.mark > *mark ? snapshot.mark : *mark;
    if (event->ends_snapshot && snapshot.mark > facts->ended.mark) {
        facts->ended = snapshot;
    }
    if (!is_news) {
        return false;
    }
    if (is_overtaken) {
        entry->position = (struct source_position){0};
        entry->digest_count = 0;
    }
    entry->snapshot_mark = snapshot.mark;
    entry->read_major = snapshot.major;
    return true;
}

bool replay_has_leftovers(const struct ingest_table *table)
{
    const struct table_facts *facts = &table->facts;
    bool has_earlier = false;

    for (size_t i = 0; i < TABLE_SNAPSHOTS_KEPT; i++) {
        has_earlier |= facts->snapshots[i].mark && facts->snapshots[i].mark < facts->ended.mark;
    }
    return has_earlier && facts->snapshots_have_one_position &&
           facts->ended.mark > facts->replacing.mark;
}

void replay_drop_leftovers(struct ingest_table *table)
{
    raise_generation(table);
    table->facts.replacing = table->facts.ended;
    table->facts.replaced_generation = table->facts.generation;
}

/* Changes */

static bool has_digest(const struct entry *entry, uint32_t digest)
{
    for (size_t i = 0; i < entry->digest_count; i++) {
        if (entry->digests[i] == digest) {
            return true;
        }
    }
    return false;
}

static bool admit_change(const struct table_facts *facts, const struct event *event, uint64_t mark,
                         struct entry *entry)
{
    const struct source_position *position = &event->position;
    int order = entry->digest_count ? position_compare(position, &entry->position) : 1;
    /* With no position and no time, the order of arrival is all that there is. */
    bool is_placed = position->kind != POSITION_NONE || position->time_ms || position->sent_ms;

    if (order < 0 || (order == 0 && is_placed && has_digest(entry, event->digest)) ||
        precedes_truncate(facts, event)) {
        return false;
    }
    if (order > 0 || entry->digest_count == ENTRY_MOST_DIGESTS) {
        entry->digest_count = 0;
    }
    entry->digests[entry->digest_count++] = event->digest;
    entry->position = *position;
    entry->snapshot_mark = mark > entry->snapshot_mark ? mark : entry->snapshot_mark;
    entry->read_major = 0;
    return true;
}

bool replay_admit(struct ingest_table *table, const struct event *event, size_t partition,
                  struct entry *entry)
{
    uint64_t *mark = partition_mark(table, partition);
    bool is_news = event->kind == EVENT_READ ? admit_read(table, event, mark, entry)
                                             : admit_change(&table->facts, event, *mark, entry);

    if (is_news) {
        entry->generation = table->facts.generation;
    }
    return is_news;
}
