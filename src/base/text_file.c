#include "base/text_file.h"

#include <errno.h>

#include "base/text.h"

/* Reads one byte more than the limit, so that a larger file shows. False with errno set. */
static bool read_bytes(FILE *file, struct buffer *out)
{
    if (!file) {
        return false;
    }
    out->length = fread(buffer_reserve(out, TEXT_FILE_LARGEST + 1), 1, TEXT_FILE_LARGEST + 1, file);
    int problem = ferror(file) ? errno : 0;

    fclose(file);
    errno = problem;
    return problem == 0;
}

const char *text_file_consume(FILE *file, const char *path, struct arena *arena, struct error *err)
{
    struct buffer bytes = {0};
    const char *text = NULL;
    bool was_read = read_bytes(file, &bytes);
    const char *reason = strerror(errno);

    error_set(err, ERROR_INVALID, "could not read file \"%s\"", path);
    if (!was_read) {
        error_cause(err, "%s.", reason);
    } else if (bytes.length > TEXT_FILE_LARGEST) {
        error_cause(err, "It is larger than %d MB.", TEXT_FILE_LARGEST >> 20);
    } else if (!text_is_utf8(buffer_slice(&bytes)) || strlen(buffer_text(&bytes)) < bytes.length) {
        error_cause(err, "It is not UTF-8 text.");
        error_hint(err, "Save it with the encoding UTF-8.");
    } else {
        text = arena_text(arena, text_skip_bom(buffer_slice(&bytes)));
    }
    buffer_free(&bytes);
    return text;
}

const char *text_file_read(const char *path, struct arena *arena, struct error *err)
{
    return text_file_consume(strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe"), path, arena, err);
}
