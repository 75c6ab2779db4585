/* PRINT: a topic's records as lines of text, read only as fast as the client takes them. */
#include <inttypes.h>
#include <time.h>

#include "api/ksql/query.h"
#include "catalog/ksql/settings.h"
#include "format/serde/guess.h"
#include "log/follower.h"
#include "log/topics.h"

enum {
    RECORDS_AT_ONCE = 4096,
    BYTES_AT_ONCE = 32 * 1024,
};

struct printer {
    struct followed_topic topic;
    struct follower *follower; /* NULL until the first fill. */
    struct guess *guesses[2];  /* Of keys, and of values. */
    struct buffer line;
    int64_t seen;
    int64_t printed;
};

static void append_time(int64_t timestamp_ms, struct buffer *out)
{
    time_t seconds = timestamp_ms / 1000;
    struct tm utc;

    if (timestamp_ms < 0 || !gmtime_r(&seconds, &utc)) {
        buffer_append_text(out, "N/A");
        return;
    }
    buffer_printf(out, "%04d/%02d/%02d %02d:%02d:%02d.%03d Z", utc.tm_year + 1900, utc.tm_mon + 1,
                  utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, (int)(timestamp_ms % 1000));
}

/* The formats are named before the first record, and again whenever one is ruled out. */
static void print_record(struct printer *printer, const struct topic_record *record,
                         struct buffer *out)
{
    static const char *const headings[] = {"Key format: ", "Value format: "};
    struct slice parts[] = {record->record.key, record->record.value};
    struct buffer *line = &printer->line;

    buffer_set(line, slice_of("rowtime: "));
    append_time(record->record.timestamp_ms, line);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_append_text(line, i ? ", value: " : ", key: ");
        if (guess_show(printer->guesses[i], parts[i], line) || printer->printed == 0) {
            buffer_append_text(out, headings[i]);
            guess_name_formats(printer->guesses[i], out);
            buffer_append_byte(out, '\n');
        }
    }
    buffer_printf(line, ", partition: %" PRId32 "\n", record->partition);
    buffer_append_slice(out, buffer_slice(line));
    buffer_reset(line);
    printer->printed++;
}

static void wake(void *context)
{
    http_stream_wake(((struct served_query *)context)->stream);
}

/* STORE_FOUND means that there may be more at once. */
static enum store_result print_records(struct served_query *query, struct error *err)
{
    const struct print_plan *plan = &query->prepared.print;
    struct printer *printer = query->state;
    struct follower_spec spec = {
        .topics = &printer->topic, .topic_count = 1, .wake = wake, .context = query};
    struct topic_record record;
    size_t topic;

    if (!printer->follower) {
        printer->follower = follower_open(query->api->log, &spec, err);
    }
    enum store_result result = printer->follower ? STORE_FOUND : STORE_FAILED;

    for (size_t i = 0; result == STORE_FOUND && i < RECORDS_AT_ONCE &&
                       query->out.length < BYTES_AT_ONCE && printer->printed != plan->limit;
         i++) {
        result = follower_next(printer->follower, &topic, &record, err);
        if (result == STORE_FOUND && printer->seen++ % plan->interval == 0) {
            print_record(printer, &record, &query->out);
        }
    }
    return result;
}

static bool fill(void *context)
{
    struct served_query *query = context;
    const struct printer *printer = query->state;
    struct error err;
    enum store_result result = print_records(query, &err);

    http_stream_write(query->stream, buffer_slice(&query->out));
    buffer_free(&query->out);
    if (result == STORE_FAILED) {
        query_end_in_error(query, QUERY_SERVER_ERROR, &err);
    } else if (printer->printed == query->prepared.print.limit) {
        http_stream_end(query->stream, slice_of(""));
    }
    return result == STORE_FOUND;
}

static void release(void *context)
{
    struct served_query *query = context;
    struct printer *printer = query->state;

    if (printer->follower) {
        follower_close(printer->follower);
    }
    for (size_t i = 0; i < COUNT_OF(printer->guesses); i++) {
        guess_close(printer->guesses[i]);
    }
    buffer_free(&printer->line);
    query_free(query);
}

static bool find_start(struct served_query *query, struct followed_topic *topic, struct error *err)
{
    struct log *log = query->api->log;

    topic->name = query->prepared.print.topic;
    if (!topics_count_partitions(log, topic->name, &topic->partition_count, err)) {
        return false;
    }
    size_t count = (size_t)topic->partition_count;
    struct offset_range *ranges = arena_alloc(&query->arena, count, sizeof *ranges);

    topic->positions = arena_alloc(&query->arena, count, sizeof *topic->positions);
    if (!topics_read_ranges(log, topic->name, ranges, topic->partition_count, err)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        topic->positions[i] =
            query->prepared.print.from_beginning ? ranges[i].start : ranges[i].end;
    }
    return true;
}

void query_serve_print(struct served_query *query, struct http_request *request)
{
    /* It is not a reading pool's work, as a schema registry may keep it waiting. */
    static const struct http_stream_spec spec = {
        .fill = fill, .pool = HTTP_STATEMENT_POOL, .release = release};
    struct printer *printer = arena_alloc(&query->arena, 1, sizeof *printer);
    struct error err;

    query->state = printer;
    for (size_t i = 0; i < COUNT_OF(printer->guesses); i++) {
        printer->guesses[i] = guess_open(i == 0, query->api->ksql_settings->registry);
    }
    if (!find_start(query, &printer->topic, &err)) {
        query_refuse(query, request, &err);
    } else if (query_open_stream(query, request, spec)) {
        return;
    }
    release(query);
}
