/* What PostgreSQL sends: a message of a walsender, or a line of COPY. */
#include "fuzz.h"
#include "postgres/copy_text.h"
#include "postgres/pgoutput.h"

static void touch_values(const struct weir_value *values, size_t count, struct buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i].kind == WEIR_VALUE_TEXT) {
            buffer_append(out, values[i].data, values[i].length);
        }
    }
}

static void touch_message(const struct pgoutput_message *message, struct buffer *out)
{
    touch_values(message->old_row.values, message->old_row.count, out);
    touch_values(message->new_row.values, message->new_row.count, out);
    for (size_t i = 0; i < message->column_count; i++) {
        buffer_append_slice(out, message->columns[i].name);
    }
    buffer_append(out, message->truncated, message->truncated_count * sizeof *message->truncated);
    buffer_append_slice(out, message->content);
    assert(!message->schema.data || !message->schema.data[message->schema.length]);
    assert(!message->name.data || !message->name.data[message->name.length]);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct slice input = {data, size};
    struct arena arena = {0};
    struct buffer touched = {0};
    struct pgoutput_message message;
    struct weir_value fields[3];

    if (pgoutput_decode(input, &arena, &message)) {
        touch_message(&message, &touched);
    }
    if (pg_copy_split((char *)arena_copy(&arena, input).data, size, fields, COUNT_OF(fields))) {
        touch_values(fields, COUNT_OF(fields), &touched);
    }
    buffer_free(&touched);
    arena_free(&arena);
    return 0;
}
