#include "postgres/topics/snapshot.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "debezium/snapshot.h"
#include "postgres/copy_text.h"
#include "postgres/slot.h"
#include "postgres/topics/describe.h"
#include "postgres/topics/publishing.h"

#define UNDEFINED_TABLE "42P01"
#define INSUFFICIENT_PRIVILEGE "42501"

enum {
    BATCH_BYTES = 1024 * 1024,
    ROW_WAIT_MS = 100,
    SILENCE_LIMIT_MS = 10 * 60 * 1000,
};

struct job {
    struct pg_entry entry;
    const char *statement; /* The user's SELECT, or NULL. */
    bool is_signalled;
    bool was_read;
    struct debezium_table *table;
};

struct pg_snapshot {
    struct pg_run *run;
    struct arena arena;
    uint64_t position;
    const char *visibility;
    struct job *jobs;
    size_t job_count;
    size_t next_job;
    size_t request_count; /* Of the signals' that it answers. */

    struct debezium_snapshot rows;
    struct weir_datum source_fields[PG_SOURCE_FIELD_COUNT];
    struct buffer sequence;

    /* Of the table being copied */
    struct job *job;
    size_t *targets; /* The column of each field, or SIZE_MAX. */
    size_t field_count;
    struct weir_value *fields;
    struct weir_value *row;
    int64_t heard_ms;
};

/* Beginning */

static struct job *add_job(struct pg_snapshot *snapshot, const struct pg_entry *entry)
{
    struct arena *arena = &snapshot->arena;

    snapshot->jobs =
        arena_extend(arena, snapshot->jobs, snapshot->job_count, sizeof *snapshot->jobs);

    struct job *job = &snapshot->jobs[snapshot->job_count++];

    job->entry = (struct pg_entry){.oid = entry->oid,
                                   .schema = arena_string(arena, entry->schema),
                                   .name = arena_string(arena, entry->name),
                                   .id = arena_string(arena, entry->id),
                                   .quoted = arena_string(arena, entry->quoted),
                                   .is_partitioned = entry->is_partitioned};
    job->statement = debezium_snapshot_statement(&snapshot->run->config->debezium, entry->id);
    return job;
}

static int compare_jobs(const void *left, const void *right)
{
    return strcmp(((const struct job *)left)->entry.id, ((const struct job *)right)->entry.id);
}

static void choose_jobs(struct pg_snapshot *snapshot)
{
    struct pg_run *run = snapshot->run;
    const struct blocking_request *requests =
        debezium_signals_blocking(run->signals, &snapshot->arena, &snapshot->request_count);

    for (size_t i = 0; i < run->census.count; i++) {
        const struct pg_entry *entry = &run->census.entries[i];

        if (pg_publishing_awaits_rows(run, entry)) {
            add_job(snapshot, entry);
        }
        for (size_t j = 0; j < snapshot->request_count; j++) {
            if (strcmp(requests[j].namespace, entry->schema) == 0 &&
                strcmp(requests[j].name, entry->name) == 0) {
                struct job *job = add_job(snapshot, entry);

                job->is_signalled = true;
                job->statement = requests[j].statement ? requests[j].statement : job->statement;
            }
        }
    }
    if (snapshot->jobs) {
        qsort(snapshot->jobs, snapshot->job_count, sizeof *snapshot->jobs, compare_jobs);
    }
}

/* The text is "oldest:next:running,running". */
static uint64_t next_xid(const char *visibility)
{
    return strtoull(visibility + strcspn(visibility, ":") + 1, NULL, 10);
}

static bool begin_exactly(struct pg_snapshot *snapshot, struct error *err)
{
    struct pg_run *run = snapshot->run;
    struct pg_link replication = pg_link_make(&run->settings, run->host->stop_descriptor);
    const char *slot = arena_printf(&snapshot->arena, "weir_snapshot_%08" PRIx32, arc4random());
    bool began = pg_link_open(&replication, PG_LINK_REPLICATION, err) &&
                 pg_slot_begin_snapshot(&replication, &run->reader, slot, &snapshot->position, err);

    pg_link_close(&replication);
    return began;
}

static bool begin_transaction(struct pg_snapshot *snapshot, struct error *err)
{
    struct pg_run *run = snapshot->run;
    struct pg_link *reader = &run->reader;
    bool is_exact = run->position.awaits_snapshot;

    if (!pg_run_open_user_link(run, reader, err) ||
        !(is_exact ? begin_exactly(snapshot, err)
                   : pg_run_await_streamed(run, err) &&
                         pg_link_run(reader, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
                                     NULL, err)) ||
        !pg_link_run(
            reader,
            "SET LOCAL idle_in_transaction_session_timeout = 0; SAVEPOINT next_table;"
            " SELECT pg_catalog.pg_current_snapshot(), pg_catalog.pg_current_wal_flush_lsn()",
            NULL, err)) {
        return false;
    }
    if (!is_exact) {
        snapshot->visibility = arena_string(&snapshot->arena, pg_link_text(reader, 0, 0));
        snapshot->position = pg_link_lsn(reader, 0, 1);
    }
    pg_source_fields(snapshot->source_fields, next_xid(pg_link_text(reader, 0, 0)),
                     snapshot->position);
    return true;
}

/* A snapshot's next id may be below those of running writers, so one is taken for the purpose. */
static bool have_early_writers_ended(struct pg_run *run, bool *have_ended, struct error *err)
{
    if (!run->publishing_horizon || run->has_published) {
        if (!pg_link_run(&run->control, "SELECT pg_current_xact_id()", NULL, err)) {
            return false;
        }
        run->publishing_horizon = (uint64_t)pg_link_number(&run->control, 0, 0);
        run->has_published = false;
    }
    if (!pg_survey_take(&run->control, &run->survey, err)) {
        return false;
    }
    *have_ended = strtoull(buffer_text(&run->survey.snapshot), NULL, 10) > run->publishing_horizon;
    return true;
}

static bool is_due(struct pg_snapshot *snapshot, bool *is_needed, struct error *err)
{
    struct pg_run *run = snapshot->run;

    *is_needed = snapshot->job_count || snapshot->request_count || run->position.awaits_snapshot;
    return !*is_needed || run->position.awaits_snapshot ||
           have_early_writers_ended(run, is_needed, err);
}

bool pg_snapshot_begin(struct pg_run *run, struct pg_snapshot **out, struct error *err)
{
    struct pg_snapshot *snapshot = memory_alloc(1, sizeof *snapshot);

    *out = NULL;
    snapshot->run = run;
    choose_jobs(snapshot);

    bool is_needed;
    bool succeeded =
        is_due(snapshot, &is_needed, err) && (!is_needed || begin_transaction(snapshot, err));

    if (!succeeded || !is_needed) {
        pg_snapshot_close(snapshot);
        return succeeded;
    }
    /* With an earlier commit in it, `sequence` still sorts the topic's events. */
    uint64_t commit = run->position.commit ? snapshot->position : 0;

    snapshot->rows.emitter = &run->emitter;
    snapshot->rows.origin = (struct debezium_origin){
        .time_us = clock_wall_ms() * 1000,
        .database = run->database,
        .sequence = pg_source_sequence(commit, snapshot->position, &snapshot->sequence),
        .fields = snapshot->source_fields,
    };
    *out = snapshot;
    return true;
}

uint64_t pg_snapshot_position(const struct pg_snapshot *snapshot)
{
    return snapshot->position;
}

const char *pg_snapshot_visibility(const struct pg_snapshot *snapshot)
{
    return snapshot->visibility;
}

void pg_snapshot_close(struct pg_snapshot *snapshot)
{
    if (!snapshot) {
        return;
    }
    for (size_t i = 0; i < snapshot->job_count; i++) {
        debezium_table_free(snapshot->jobs[i].table);
    }
    if (snapshot->position) {
        pg_link_close(&snapshot->run->reader);
    }
    debezium_snapshot_free(&snapshot->rows);
    buffer_free(&snapshot->sequence);
    arena_free(&snapshot->arena);
    free(snapshot);
}

/* One table */

/*
 * A rewrite or TRUNCATE after the snapshot would make the table look empty. With the lock held,
 * the snapshot's pg_class shows the files as they were, and the function as they are.
 */
static bool lock_table(struct pg_snapshot *snapshot, bool *is_intact, struct error *err)
{
    const struct pg_entry *entry = &snapshot->job->entry;
    struct pg_link *reader = &snapshot->run->reader;

    *is_intact = false;
    if (!pg_link_runf(reader, err,
                      "SELECT FROM %s LIMIT 0; SELECT %s::regclass = %" PRIu32 "::oid"
                      " AND bool_and(relfilenode = coalesce(pg_relation_filenode(oid), 0))"
                      " FROM pg_class WHERE oid = ANY (%" PRIu32 "::oid || ARRAY(SELECT relid::oid"
                      " FROM pg_partition_tree(%" PRIu32 ")))",
                      entry->quoted, pg_quote(entry->quoted, '\'', &snapshot->arena), entry->oid,
                      entry->oid, entry->oid)) {
        return pg_link_refused_with(reader, PG_LOCK_NOT_AVAILABLE) ||
               pg_link_refused_with(reader, UNDEFINED_TABLE);
    }
    *is_intact = pg_link_flag(reader, 0, 0);
    return true;
}

static const char *own_statement(const struct job *job, struct arena *arena)
{
    struct buffer list = {0};

    for (size_t i = 0; i < job->table->column_count; i++) {
        if (debezium_table_needs(job->table, i)) {
            buffer_printf(&list, "%s%s", list.length ? ", " : "",
                          pg_quote(job->table->columns[i].name, '"', arena));
        }
    }
    const char *statement =
        arena_printf(arena, "SELECT %s FROM %s%s", buffer_text(&list),
                     job->entry.is_partitioned ? "" : "ONLY ", job->entry.quoted);

    buffer_free(&list);
    return statement;
}

/* With a parameter list, the server takes only a single statement. */
static bool start_copy(struct pg_snapshot *snapshot, struct error *err)
{
    const struct job *job = snapshot->job;
    struct pg_link *reader = &snapshot->run->reader;
    struct arena *arena = &job->table->arena;
    char *select = arena_string(arena, job->statement ? job->statement : own_statement(job, arena));

    for (size_t length = strlen(select); length > 0 && strchr("; \t\r\n", select[length - 1]);) {
        select[--length] = '\0';
    }
    if (!pg_link_run(reader, arena_printf(arena, "SELECT * FROM (%s\n) given LIMIT 0", select),
                     (const char *const[]){NULL}, err)) {
        return false;
    }
    snapshot->field_count = (size_t)PQnfields(reader->result);
    snapshot->targets = arena_alloc(arena, snapshot->field_count, sizeof *snapshot->targets);
    snapshot->fields = arena_alloc(arena, snapshot->field_count, sizeof *snapshot->fields);
    snapshot->row = arena_alloc(arena, job->table->column_count, sizeof *snapshot->row);
    for (size_t i = 0; i < snapshot->field_count; i++) {
        snapshot->targets[i] = debezium_table_find(job->table, PQfname(reader->result, (int)i));
    }
    snapshot->heard_ms = clock_steady_ms();
    return pg_link_start_copy(reader, arena_printf(arena, "COPY (%s\n) TO STDOUT", select), err);
}

/* Going back to the savepoint gives up the table's lock. */
static bool end_job(struct pg_snapshot *snapshot, struct error *err)
{
    snapshot->job = NULL;
    return pg_link_run(&snapshot->run->reader, "ROLLBACK TO next_table", NULL, err);
}

/* A table that a migration holds, or has changed, is left for the next snapshot. */
static bool start_job(struct pg_snapshot *snapshot, struct error *err)
{
    struct pg_run *run = snapshot->run;
    struct job *job = &snapshot->jobs[snapshot->next_job++];
    bool is_intact;

    snapshot->job = job;
    if (!lock_table(snapshot, &is_intact, err)) {
        return false;
    }
    if (!is_intact) {
        pg_run_log(run, "table \"%s\" is being changed, and will be read later", job->entry.id);
        return end_job(snapshot, err);
    }
    job->table = pg_describe_table(&run->emitter.style, &run->control, job->entry.schema,
                                   job->entry.name, err);
    if (!job->table && err->code == ERROR_NOT_FOUND) {
        job->was_read = true;
        return end_job(snapshot, err);
    }
    pg_run_log(run, "reading table \"%s\" into its topic", job->entry.id);
    return job->table && start_copy(snapshot, err);
}

static bool send_line(struct pg_snapshot *snapshot, char *line, size_t length, struct error *err)
{
    if (!pg_copy_split(line, length, snapshot->fields, snapshot->field_count)) {
        error_set(err, ERROR_DATA, "the database sent a row with the wrong number of columns");
        return false;
    }
    for (size_t i = 0; i < snapshot->field_count; i++) {
        if (snapshot->targets[i] != SIZE_MAX) {
            snapshot->row[snapshot->targets[i]] = snapshot->fields[i];
        }
    }
    return debezium_snapshot_add(&snapshot->rows, snapshot->job->table, snapshot->row, err);
}

static bool await_rows(struct pg_snapshot *snapshot, struct error *err)
{
    struct pg_run *run = snapshot->run;

    if (run->host->wait(run->host, PQsocket(run->reader.connection), WEIR_READABLE, ROW_WAIT_MS) ||
        clock_steady_ms() - snapshot->heard_ms < SILENCE_LIMIT_MS) {
        return true;
    }
    error_set(err, ERROR_UNAVAILABLE, "the database stopped sending rows");
    return false;
}

static bool copy_batch(struct pg_snapshot *snapshot, struct error *err)
{
    struct pg_run *run = snapshot->run;
    int64_t room = debezium_snapshot_room(&run->emitter);
    size_t bytes = 0;

    for (; room > 0 && bytes < BATCH_BYTES && !run->host->is_full(run->host); room--) {
        char *line;
        size_t length;
        enum pg_copy_status status = pg_link_receive(&run->reader, &line, &length, err);

        if (status == PG_COPY_EMPTY && bytes == 0) {
            return await_rows(snapshot, err);
        }
        if (status == PG_COPY_EMPTY) {
            break;
        }
        if (status != PG_COPY_DATA) {
            snapshot->job->was_read = status == PG_COPY_DONE;
            return status == PG_COPY_DONE && end_job(snapshot, err);
        }
        bool sent = send_line(snapshot, line, length, err);

        PQfreemem(line);
        if (!sent) {
            return false;
        }
        bytes += length;
    }
    snapshot->heard_ms = clock_steady_ms();
    return true;
}

static bool finish(struct pg_snapshot *snapshot, struct error *err)
{
    struct pg_run *run = snapshot->run;

    if (!debezium_snapshot_finish(&snapshot->rows, err)) {
        return false;
    }
    for (size_t i = 0; i < snapshot->job_count; i++) {
        const struct job *job = &snapshot->jobs[i];

        if (!job->was_read || !job->is_signalled) {
            pg_publishing_note_read(run, job->entry.id, job->was_read ? job->entry.oid : 0);
        }
    }
    debezium_signals_finish_blocking(run->signals, snapshot->request_count);
    run->position.awaits_snapshot = false;
    pg_run_log(run, "the snapshot is complete, with %" PRIu64 " rows", snapshot->rows.row_count);
    return true;
}

/*
 * A signal's row cannot be corrected, so its faulty SELECT must not stop the connector. Nor must a
 * replaced table that the role may not read, since streaming needs no such right.
 */
static bool survives_failure(struct pg_snapshot *snapshot, struct job *job, struct error *err)
{
    struct pg_run *run = snapshot->run;
    bool is_optional =
        job->is_signalled || (!run->position.awaits_snapshot &&
                              pg_link_refused_with(&run->reader, INSUFFICIENT_PRIVILEGE));

    error_context(err, "reading table \"%s\"", job->entry.id);
    if (!is_optional || err->code == ERROR_UNAVAILABLE || !run->reader.sqlstate[0]) {
        return false;
    }
    pg_run_warn(run, err);
    job->was_read = true;
    return end_job(snapshot, err);
}

bool pg_snapshot_step(struct pg_snapshot *snapshot, bool *is_done, struct error *err)
{
    *is_done = !snapshot->job && snapshot->next_job == snapshot->job_count;
    if (*is_done) {
        return finish(snapshot, err);
    }
    return (snapshot->job ? copy_batch(snapshot, err) : start_job(snapshot, err)) ||
           survives_failure(snapshot, &snapshot->jobs[snapshot->next_job - 1], err);
}
