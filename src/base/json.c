#include "base/json.h"

#include "base/text.h"

json_t *json_of_text(struct slice raw)
{
    struct buffer clean = {0};

    text_append_repaired(raw, &clean);
    json_t *text = json_string(buffer_text(&clean));

    buffer_free(&clean);
    return text;
}

/* A database may word its errors in any encoding, before it has accepted UTF-8. */
json_t *json_of_error(const struct error *err)
{
    struct buffer raw = {0};

    error_format(err, &raw);

    json_t *text = json_of_text(buffer_slice(&raw));

    buffer_free(&raw);
    return text;
}

static int append_piece(const char *piece, size_t length, void *out)
{
    buffer_append(out, piece, length);
    return 0;
}

void json_append(const json_t *value, struct buffer *out)
{
    json_dump_callback(value, append_piece, out, JSON_COMPACT | JSON_ENCODE_ANY);
}

static void explain_problem(const json_error_t *problem, bool is_empty, struct error *err)
{
    enum json_error_code code = json_error_code(problem);
    const char *reason = is_empty                            ? "the body is empty"
                         : code == json_error_null_character ? "a string may not hold \\u0000"
                         : code == json_error_invalid_utf8   ? "the text is not UTF-8"
                                                             : problem->text;
    /* What follows " near" is a piece of the text, which may be a password. */
    const char *excerpt = strstr(reason, " near ");
    int length = excerpt ? (int)(excerpt - reason) : (int)strlen(reason);

    error_set(err, ERROR_INVALID, "malformed JSON at line %d, column %d: %.*s", problem->line,
              problem->column, length, reason);
    if (code == json_error_invalid_syntax) {
        error_hint(err, "JSON has no comments, no comma after a last item, and no quotes but \".");
    }
}

json_t *json_parse_object_with(struct slice text, size_t flags, struct error *err)
{
    struct slice body = text_skip_bom(text);
    json_error_t problem;
    json_t *value =
        json_loadb(body.length ? body.data : "", body.length, JSON_DECODE_ANY | flags, &problem);

    if (!value) {
        explain_problem(&problem, body.length == 0, err);
        return NULL;
    }
    if (!json_is_object(value)) {
        error_set(err, ERROR_INVALID, "the JSON must be an object");
        json_decref(value);
        return NULL;
    }
    return value;
}

json_t *json_parse_object(struct slice text, struct error *err)
{
    return json_parse_object_with(text, JSON_REJECT_DUPLICATES, err);
}
