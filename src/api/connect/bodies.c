#include "api/connect/bodies.h"

#include <microhttpd.h>

#include "base/json.h"

/* The length of the string that `text` begins with, or of the rest if it does not end. */
static size_t string_length(const char *text)
{
    size_t length = 1;

    while (text[length] && text[length] != '"') {
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    }
    return length + (text[length] == '"');
}

/* A number in a config is the text that was typed, and jansson would rewrite 1.10. */
static void quote_scalars(const char *text, struct buffer *out)
{
    while (*text) {
        size_t length = *text == '"' ? string_length(text) : strcspn(text, "\"{}[],: \t\r\n");
        bool is_bare = length > 0 && strchr("-0123456789tf", *text);

        length += length == 0;
        buffer_append_text(out, is_bare ? "\"" : "");
        buffer_append(out, text, length);
        buffer_append_text(out, is_bare ? "\"" : "");
        text += length;
    }
}

/* As in Connect, the last of a repeated key counts. The first parse gives errors their place. */
static json_t *parse_as_texts(struct http_request *request, struct error *err)
{
    json_t *checked =
        json_parse_object_with(buffer_slice(&request->body), JSON_DECODE_INT_AS_REAL, err);

    if (!checked) {
        return NULL;
    }
    struct buffer quoted = {0};

    json_decref(checked);
    quote_scalars(buffer_text(&request->body), &quoted);

    json_t *body = json_parse_object_with(buffer_slice(&quoted), 0, err);

    buffer_free(&quoted);
    return body;
}

static bool is_text(json_t *value, const char *name, struct error *err)
{
    if (json_is_object(value) || json_is_array(value)) {
        error_set(err, ERROR_INVALID, "the value of \"%s\" must be a string", name);
        return false;
    }
    return true;
}

static bool is_map(json_t *object, struct error *err)
{
    const char *key;
    json_t *value;

    json_object_foreach (object, key, value) {
        if (!is_text(value, key, err)) {
            return false;
        }
    }
    return true;
}

static json_t *keep_if(bool is_valid, json_t *body, struct http_request *request,
                       const struct error *err)
{
    if (is_valid) {
        return body;
    }
    json_decref(body);
    http_fail_with(request, MHD_HTTP_INTERNAL_SERVER_ERROR, err);
    return NULL;
}

json_t *body_read_map(struct http_request *request)
{
    struct error err;
    json_t *body = parse_as_texts(request, &err);

    return keep_if(body && is_map(body, &err), body, request, &err);
}

static bool is_creation(json_t *body, struct error *err)
{
    json_t *name = NULL;
    json_t *config = NULL;
    json_t *state = NULL;
    json_error_t problem;
    bool has_known_fields = json_unpack_ex(body, &problem, JSON_STRICT, "{s?o s?o s?o}", "name",
                                           &name, "config", &config, "initial_state", &state) == 0;

    if (!has_known_fields || !json_is_object(config)) {
        error_set(err, ERROR_INVALID, "invalid request: %s",
                  has_known_fields ? "\"config\" is missing, or is not an object" : problem.text);
        error_hint(err, "Send {\"name\": \"...\", \"config\": {\"connector.class\": ...}}.");
        return false;
    }
    return is_text(name, "name", err) && is_text(state, "initial_state", err) &&
           is_map(config, err);
}

json_t *body_read_creation(struct http_request *request)
{
    struct error err;
    json_t *body = parse_as_texts(request, &err);

    return keep_if(body && is_creation(body, &err), body, request, &err);
}

/* It fills in what is left out, as null. */
static bool complete_offset(json_t *entry)
{
    static const char *const names[] = {"partition", "offset"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        json_t *part = json_object_get(entry, names[i]);

        if (!part) {
            json_object_set_new(entry, names[i], json_null());
        } else if (!json_is_object(part) && !json_is_null(part)) {
            return false;
        }
    }
    return json_object_size(entry) == COUNT_OF(names);
}

static bool is_offsets(json_t *body, struct error *err)
{
    json_t *offsets = json_object_get(body, "offsets");
    bool is_valid = json_object_size(body) == (offsets ? 1 : 0) &&
                    (!offsets || json_is_null(offsets) || json_is_array(offsets));

    for (size_t i = 0; is_valid && i < json_array_size(offsets); i++) {
        is_valid = complete_offset(json_array_get(offsets, i));
    }
    if (!is_valid) {
        error_set(err, ERROR_INVALID, "invalid request");
        error_hint(err, "Send {\"offsets\": [{\"partition\": {...}, \"offset\": {...}}]}.");
    }
    return is_valid;
}

json_t *body_read_offsets(struct http_request *request)
{
    struct error err;
    json_t *body = json_parse_object_with(buffer_slice(&request->body), 0, &err);

    if (!keep_if(body && is_offsets(body, &err), body, request, &err)) {
        return NULL;
    }
    json_t *offsets = json_array();

    json_array_extend(offsets, json_object_get(body, "offsets"));
    json_decref(body);
    return offsets;
}
