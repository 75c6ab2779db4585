#include "mysql/binlog/prepared.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    MOST_BYTES_IN_MEMORY = 256 * 1024,
    SIZE_BYTES = 4,
};

struct my_prepared *my_prepared_create(void)
{
    return memory_alloc(1, sizeof(struct my_prepared));
}

void my_prepared_free(struct my_prepared *prepared)
{
    while (prepared) {
        struct my_prepared *next = prepared->next;

        if (prepared->file) {
            fclose(prepared->file);
        }
        buffer_free(&prepared->events);
        free(prepared->xid);
        free(prepared);
        prepared = next;
    }
}

static bool fail(struct error *err)
{
    error_set(err, ERROR_UNAVAILABLE, "could not keep an XA transaction in a temporary file");
    error_cause(err, "%s.", strerror(errno));
    return false;
}

bool my_prepared_add(struct my_prepared *prepared, struct slice event, struct error *err)
{
    struct buffer *events = &prepared->events;

    buffer_append_big_endian(events, event.length, SIZE_BYTES);
    buffer_append_slice(events, event);
    if (!prepared->file && events->length < MOST_BYTES_IN_MEMORY) {
        return true;
    }
    prepared->file = prepared->file ? prepared->file : tmpfile();

    bool is_written = prepared->file && fwrite(events->data, events->length, 1, prepared->file) &&
                      fflush(prepared->file) == 0;

    buffer_reset(events);
    return is_written || fail(err);
}

struct my_prepared *my_prepared_take(struct my_prepared **list, struct slice xid)
{
    while (*list && !slice_equal(slice_of((*list)->xid), xid)) {
        list = &(*list)->next;
    }
    struct my_prepared *found = *list;

    if (found) {
        *list = found->next;
        found->next = NULL;
        if (found->file) {
            rewind(found->file);
        }
    }
    return found;
}

static bool read_back(struct my_prepared *prepared, struct slice *event, struct error *err)
{
    char size[SIZE_BYTES];

    *event = (struct slice){0};
    if (!fread(size, sizeof size, 1, prepared->file)) {
        return feof(prepared->file) || fail(err);
    }
    size_t length = decode_big_endian(&(struct decoder){.rest = {size, sizeof size}}, SIZE_BYTES);
    char *bytes = buffer_reserve(&prepared->events, length);

    *event = (struct slice){bytes, length};
    return fread(bytes, length, 1, prepared->file) || fail(err);
}

bool my_prepared_next(struct my_prepared *prepared, struct slice *event, struct error *err)
{
    if (prepared->file) {
        return read_back(prepared, event, err);
    }
    struct decoder decoder = {
        .rest = slice_from(buffer_slice(&prepared->events), prepared->read_offset)};

    *event = decode_bytes(&decoder, decode_big_endian(&decoder, SIZE_BYTES));
    prepared->read_offset = prepared->events.length - decoder.rest.length;
    return true;
}
