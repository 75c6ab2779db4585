#include "store/backup.h"

#include <errno.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/memory.h"
#include "store/directory.h"

enum {
    PART_BYTES = 256 * 1024,
    END_MARK = 0xff,
    FASTEST_LEVEL = 1
};

static struct slice heading(struct buffer *text)
{
    buffer_printf(text, "weir backup %d\n", DIRECTORY_FORMAT);
    return buffer_slice(text);
}

/* Writing */

struct backup {
    struct store *store;
    struct store_snapshot *snapshot;
    enum store_family family;
    struct store_iterator *iterator; /* NULL before a family. */
    ZSTD_CCtx *compressor;
    struct buffer plain;
};

struct backup *backup_open(struct store *store)
{
    struct backup *backup = memory_alloc(1, sizeof *backup);

    backup->store = store;
    backup->snapshot = store_snapshot_create(store);
    backup->compressor = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(backup->compressor, ZSTD_c_compressionLevel, FASTEST_LEVEL);
    ZSTD_CCtx_setParameter(backup->compressor, ZSTD_c_checksumFlag, true);
    heading(&backup->plain);
    return backup;
}

void backup_close(struct backup *backup)
{
    if (backup->iterator) {
        store_iterator_destroy(backup->iterator);
    }
    store_snapshot_destroy(backup->snapshot);
    ZSTD_freeCCtx(backup->compressor);
    buffer_free(&backup->plain);
    free(backup);
}

static bool gather_entry(struct backup *backup, struct error *err)
{
    struct slice key;
    struct slice value;

    if (!backup->iterator) {
        backup->iterator =
            store_iterator_create(backup->store, backup->snapshot, backup->family, true);
        store_iterator_seek_all(backup->iterator);
    }
    enum store_result result = store_iterator_next(backup->iterator, &key, &value, err);

    if (result == STORE_FOUND) {
        buffer_append_byte(&backup->plain, (uint8_t)backup->family);
        buffer_append_sized(&backup->plain, key);
        buffer_append_sized(&backup->plain, value);
    } else if (result == STORE_MISSING) {
        store_iterator_destroy(backup->iterator);
        backup->iterator = NULL;
        backup->family++;
    }
    return result != STORE_FAILED;
}

static bool compress(struct backup *backup, bool is_last, struct buffer *out, struct error *err)
{
    ZSTD_inBuffer input = {backup->plain.data, backup->plain.length, 0};
    size_t left;

    do {
        ZSTD_outBuffer output = {buffer_reserve(out, PART_BYTES), PART_BYTES, 0};

        left = ZSTD_compressStream2(backup->compressor, &output, &input,
                                    is_last ? ZSTD_e_end : ZSTD_e_continue);
        out->length += output.pos;
    } while (!ZSTD_isError(left) && (is_last ? left > 0 : input.pos < input.size));
    buffer_reset(&backup->plain);
    if (ZSTD_isError(left)) {
        error_set(err, ERROR_STORAGE, "could not compress a backup");
        error_cause(err, "%s.", ZSTD_getErrorName(left));
    }
    return !ZSTD_isError(left);
}

enum store_result backup_next(struct backup *backup, struct buffer *out, struct error *err)
{
    while (backup->family < STORE_FAMILY_COUNT && backup->plain.length < PART_BYTES) {
        if (!gather_entry(backup, err)) {
            return STORE_FAILED;
        }
    }
    bool is_last = backup->family == STORE_FAMILY_COUNT;

    if (is_last) {
        buffer_append_byte(&backup->plain, END_MARK);
    }
    if (!compress(backup, is_last, out, err)) {
        return STORE_FAILED;
    }
    return is_last ? STORE_MISSING : STORE_FOUND;
}

/* Reading */

struct reader {
    struct store *store; /* These two are NULL if it only verifies. */
    struct store_batch *batch;
    ZSTD_DCtx *decompressor;
    struct buffer plain; /* What has yet to be taken. */
    bool has_heading;
    bool has_end_mark;
    bool has_checksum;
};

static bool refuse(const char *cause, struct error *err)
{
    error_set(err, ERROR_DATA, "it is not a whole backup");
    error_cause(err, "%s.", cause);
    return false;
}

static bool take_heading(struct reader *reader, struct decoder *decoder, struct error *err)
{
    struct buffer expected = {0};

    reader->has_heading = slice_starts_with(decoder->rest, heading(&expected));
    decode_bytes(decoder, expected.length);
    buffer_free(&expected);
    return reader->has_heading || refuse("It is of another program, or of a later format", err);
}

/* Takes the entries that are whole. */
static bool take_entries(struct reader *reader, struct error *err)
{
    struct decoder decoder = {.rest = buffer_slice(&reader->plain)};

    if (!reader->has_heading && !take_heading(reader, &decoder, err)) {
        return false;
    }
    while (decoder.rest.length && (uint8_t)decoder.rest.data[0] < STORE_FAMILY_COUNT) {
        struct decoder entry = decoder;
        enum store_family family = decode_byte(&entry);
        struct slice key = decode_sized(&entry);
        struct slice value = decode_sized(&entry);

        if (entry.failed) {
            break;
        }
        if (reader->store) {
            store_batch_put(reader->batch, family, key, value);
        }
        decoder = entry;
    }
    uint8_t next = decoder.rest.length ? (uint8_t)decoder.rest.data[0] : 0;

    reader->has_end_mark = next == END_MARK && decoder.rest.length == 1;
    if (next >= STORE_FAMILY_COUNT && !reader->has_end_mark) {
        return refuse("Its contents are damaged", err);
    }
    if (decoder.rest.data != reader->plain.data) {
        memmove(reader->plain.data, decoder.rest.data, decoder.rest.length);
        reader->plain.length = decoder.rest.length;
    }
    return !reader->store || store_write(reader->store, reader->batch, err);
}

static bool take_bytes(struct reader *reader, ZSTD_inBuffer input, struct error *err)
{
    bool may_have_more = false;

    while (input.pos < input.size || may_have_more) {
        ZSTD_outBuffer output = {buffer_reserve(&reader->plain, PART_BYTES), PART_BYTES, 0};
        size_t result = ZSTD_decompressStream(reader->decompressor, &output, &input);

        if (ZSTD_isError(result)) {
            return refuse(ZSTD_getErrorName(result), err);
        }
        reader->plain.length += output.pos;
        reader->has_checksum = result == 0;
        may_have_more = output.pos == output.size && !reader->has_checksum;
        if (output.pos && !take_entries(reader, err)) {
            return false;
        }
    }
    return true;
}

static bool read_all(FILE *file, struct reader *reader, struct error *err)
{
    char *bytes = memory_alloc(PART_BYTES, 1);
    bool is_well = true;

    reader->decompressor = ZSTD_createDCtx();
    for (size_t length; is_well && (length = fread(bytes, 1, PART_BYTES, file));) {
        is_well = take_bytes(reader, (ZSTD_inBuffer){bytes, length, 0}, err);
    }
    if (is_well && !(reader->has_end_mark && reader->has_checksum)) {
        is_well = refuse(ferror(file) ? strerror(errno) : "It is cut short", err);
    }
    ZSTD_freeDCtx(reader->decompressor);
    buffer_free(&reader->plain);
    free(bytes);
    return is_well;
}

bool backup_verify(FILE *file, struct error *err)
{
    return read_all(file, &(struct reader){0}, err);
}

/* Restoring */

/* The mark of a restore is a store's first write, so one that has none is as good as new. */
static bool check_unused(struct store *store, const char *directory, struct error *err)
{
    struct store_iterator *iterator = store_iterator_create(store, NULL, STORE_META, true);
    struct slice key;
    struct slice value;

    store_iterator_seek_all(iterator);
    enum store_result result = store_iterator_next(iterator, &key, &value, err);
    bool is_unused = result == STORE_MISSING ||
                     (result == STORE_FOUND && slice_equal(key, slice_of(STORE_RESTORING_KEY)));

    store_iterator_destroy(iterator);
    if (result == STORE_FOUND && !is_unused) {
        error_set(err, ERROR_CONFLICT, "data directory \"%s\" already has a store", directory);
        error_hint(err, "Move it away first, or set data.dir to another.");
    }
    return is_unused;
}

static bool fill(struct store *store, struct store_batch *batch, FILE *file, struct error *err)
{
    for (int family = 0; family < STORE_FAMILY_COUNT; family++) {
        store_batch_delete_all(batch, family);
    }
    store_batch_put(batch, STORE_META, slice_of(STORE_RESTORING_KEY), slice_of(""));
    if (!store_write(store, batch, err) ||
        !read_all(file, &(struct reader){.store = store, .batch = batch}, err)) {
        return false;
    }
    store_batch_delete(batch, STORE_META, slice_of(STORE_RESTORING_KEY));
    return store_write(store, batch, err) && store_sync(store, err);
}

bool backup_restore(FILE *file, const char *directory, size_t memory_bytes, struct error *err)
{
    struct store *store = store_open_for_restoring(directory, memory_bytes, err);

    if (!store) {
        return false;
    }
    struct store_batch *batch = store_batch_create(store);
    bool is_restored = check_unused(store, directory, err) && fill(store, batch, file, err);

    store_batch_destroy(batch);
    store_close(store);
    return is_restored;
}
