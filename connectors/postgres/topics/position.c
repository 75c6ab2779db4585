#include "postgres/topics/position.h"

#include "format/record/datum.h"

enum {
    MOST_FIELDS = 10
};

static const char *const kind_names[PGOUTPUT_MESSAGE + 1] = {
    [PGOUTPUT_BEGIN] = "BEGIN",     [PGOUTPUT_COMMIT] = "COMMIT", [PGOUTPUT_INSERT] = "INSERT",
    [PGOUTPUT_UPDATE] = "UPDATE",   [PGOUTPUT_DELETE] = "DELETE", [PGOUTPUT_TRUNCATE] = "TRUNCATE",
    [PGOUTPUT_MESSAGE] = "MESSAGE",
};

static int64_t number_at(const struct weir_datum *offset, const char *key)
{
    const struct weir_datum *value = datum_lookup(offset, slice_of(key));

    return datum_type_is_integer(value->type) ? value->integer : 0;
}

/* `word` is what counts as true in a string. */
static bool flag_at(const struct weir_datum *offset, const char *key, const char *word)
{
    const struct weir_datum *value = datum_lookup(offset, slice_of(key));

    return value->type == WEIR_DATUM_BOOLEAN ? value->boolean
                                             : value->type == WEIR_DATUM_STRING &&
                                                   slice_equal(datum_slice(value), slice_of(word));
}

/* Before version 2.4 an offset has no type, and one that is not at a commit is at a row. */
static enum pgoutput_kind read_kind(const struct weir_datum *offset)
{
    if (!number_at(offset, "txId") || !number_at(offset, "lsn_proc")) {
        return PGOUTPUT_COMMIT;
    }
    for (enum pgoutput_kind kind = 0; kind <= PGOUTPUT_MESSAGE; kind++) {
        if (kind_names[kind] && flag_at(offset, "messageType", kind_names[kind])) {
            return kind;
        }
    }
    return PGOUTPUT_INSERT;
}

bool pg_position_read(const struct weir_datum *offset, struct pg_position *out, struct error *err)
{
    *out = (struct pg_position){.kind = PGOUTPUT_COMMIT};
    if (datum_is_null(offset)) {
        return true;
    }
    out->lsn = (uint64_t)number_at(offset, number_at(offset, "lsn_proc") ? "lsn_proc" : "lsn");
    out->commit = (uint64_t)number_at(offset, "lsn_commit");
    out->commit = out->commit ? out->commit : out->lsn;
    out->kind = read_kind(offset);
    out->xid = (uint32_t)number_at(offset, "txId");
    out->count = number_at(offset, "lsn_events_processed");
    out->count = out->kind == PGOUTPUT_MESSAGE ? 0 : out->count > 0 ? out->count : 1;
    out->time_us = number_at(offset, "ts_usec");
    out->awaits_snapshot = flag_at(offset, "snapshot", "INITIAL") &&
                           !flag_at(offset, "snapshot_completed", "true") &&
                           !flag_at(offset, "last_snapshot_record", "true");
    if ((int64_t)out->commit <= 0) {
        error_set(err, ERROR_DATA, "the offset has no \"lsn\" that is a number above 0");
        error_hint(err,
                   "For an LSN such as 16/B374D848, run: SELECT '16/B374D848'::pg_lsn - '0/0';");
        return false;
    }
    return true;
}

static void add(struct weir_datum *offset, const char *key, struct weir_datum value)
{
    struct weir_entry *entries = (struct weir_entry *)offset->map.entries;

    entries[offset->map.count++] = (struct weir_entry){datum_string(slice_of(key)), value};
}

static struct weir_datum int64(uint64_t number)
{
    return datum_integer(WEIR_DATUM_INT64, (int64_t)number);
}

const struct weir_datum *pg_position_offset(const struct pg_position *position, struct arena *arena)
{
    struct weir_datum *offset = arena_alloc(arena, 1, sizeof *offset);
    bool is_whole = position->kind == PGOUTPUT_COMMIT;
    uint64_t lsn = is_whole ? position->commit : position->lsn;

    *offset = datum_map(arena_alloc(arena, MOST_FIELDS, sizeof(struct weir_entry)), 0);
    add(offset, "lsn_proc", int64(lsn));
    if (!is_whole && position->count > 0) {
        add(offset, "lsn_events_processed", int64((uint64_t)position->count));
    }
    add(offset, "messageType", datum_string(slice_of(kind_names[position->kind])));
    add(offset, "lsn_commit", int64(position->commit));
    add(offset, "lsn", int64(lsn));
    if (position->xid) {
        add(offset, "txId", int64(position->xid));
    }
    add(offset, "ts_usec", int64((uint64_t)position->time_us));
    if (position->awaits_snapshot) {
        add(offset, "snapshot", datum_string(slice_of("INITIAL")));
        add(offset, "last_snapshot_record", datum_boolean(false));
        add(offset, "snapshot_completed", datum_boolean(false));
    }
    return offset;
}
