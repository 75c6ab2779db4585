#include "format/registry/client.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/json.h"
#include "base/options.h"
#include "base/text.h"
#include "base/version.h"
#include "format/record/failure.h"
#include "format/registry/watch.h"

enum {
    LONGEST_ANSWER = 8 * 1024 * 1024,
    MOST_REMEMBERED_BYTES = 16 * 1024 * 1024,
    MOST_REFERENCES = 200,
    LONGEST_QUOTE = 700, /* Of the registry's own message. */
};

struct registry {
    const struct registry_settings *settings;
    struct arena arena;
    struct weir_list urls;
    size_t current; /* The URL that answered last. */
    CURL *link;     /* NULL until it is needed. */
    struct curl_slist *headers;
    struct buffer received;
    json_t *answers; /* By their requests. */
    size_t remembered_bytes;

    /* Of one call */
    bool is_deleting;
    bool has_timed_out; /* On any URL. */
    struct arena scratch;
    struct slice *texts;
    size_t text_count;
};

const char *registry_check_urls(const char *urls)
{
    struct arena arena = {0};
    struct weir_list list = option_split_list(urls, &arena);
    bool is_valid = list.count > 0;

    for (size_t i = 0; i < list.count; i++) {
        is_valid &= strncasecmp(list.items[i], "http://", strlen("http://")) == 0 ||
                    strncasecmp(list.items[i], "https://", strlen("https://")) == 0;
    }
    arena_free(&arena);
    return is_valid ? NULL : "Each URL must begin with http:// or https://.";
}

const char *registry_check_header(const char *value)
{
    return strpbrk(value, "\r\n") ? "It must be on one line." : NULL;
}

struct registry *registry_open(const struct registry_settings *settings)
{
    struct registry *registry = memory_alloc(1, sizeof *registry);

    registry->settings = settings;
    registry->urls = option_split_list(settings->urls, &registry->arena);
    registry->answers = json_object();
    return registry;
}

void registry_close(struct registry *registry)
{
    curl_easy_cleanup(registry->link);
    curl_slist_free_all(registry->headers);
    buffer_free(&registry->received);
    json_decref(registry->answers);
    arena_free(&registry->scratch);
    arena_free(&registry->arena);
    free(registry);
}

/* HTTP */

static size_t receive(char *data, size_t size, size_t count, void *received)
{
    buffer_append(received, data, size * count);
    return ((struct buffer *)received)->length <= LONGEST_ANSWER ? size * count : 0;
}

static void add_header(struct registry *registry, const char *start, const char *value)
{
    struct slice trimmed = text_trim(slice_of(value));

    if (trimmed.length) {
        registry->headers =
            curl_slist_append(registry->headers, arena_printf(&registry->arena, "%s%.*s", start,
                                                              SLICE_ARGUMENTS(trimmed)));
    }
}

static void set_up_tls(CURL *link, const struct registry_settings *settings)
{
    curl_easy_setopt(link, CURLOPT_SSL_VERIFYHOST, settings->host_check[0] ? 2L : 0L);
    if (settings->authorities_path[0]) {
        curl_easy_setopt(link, CURLOPT_CAINFO, settings->authorities_path);
        curl_easy_setopt(link, CURLOPT_CAPATH, NULL);
    }
    if (settings->identity_path[0]) {
        curl_easy_setopt(link, CURLOPT_SSLCERT, settings->identity_path);
        curl_easy_setopt(link, CURLOPT_SSLCERTTYPE,
                         strcmp(settings->identity_type, "PEM") == 0 ? "PEM" : "P12");
        curl_easy_setopt(link, CURLOPT_KEYPASSWD,
                         settings->identity_password ? settings->identity_password : "");
    }
}

static void set_up(struct registry *registry)
{
    const struct registry_settings *settings = registry->settings;
    CURL *link = registry->link = curl_easy_init();

    add_header(registry, "Content-Type: ", "application/vnd.schemaregistry.v1+json");
    add_header(registry, "Expect", ":");
    add_header(registry, "Authorization: Bearer ", settings->bearer_token);
    add_header(registry, "target-sr-cluster: ", settings->cluster);
    add_header(registry, "Confluent-Identity-Pool-Id: ", settings->identity_pool);
    curl_easy_setopt(link, CURLOPT_HTTPHEADER, registry->headers);
    curl_easy_setopt(link, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(link, CURLOPT_USERAGENT, "Weir/" VERSION_TEXT);
    curl_easy_setopt(link, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(link, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(link, CURLOPT_CONNECTTIMEOUT_MS, (long)settings->connect_timeout_ms);
    curl_easy_setopt(link, CURLOPT_TIMEOUT_MS, (long)settings->read_timeout_ms);
    curl_easy_setopt(link, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(link, CURLOPT_WRITEDATA, &registry->received);
    curl_easy_setopt(link, CURLOPT_PROXY, settings->proxy_host);
    curl_easy_setopt(link, CURLOPT_PROXYPORT, settings->proxy_port > 0 ? settings->proxy_port : 0);
    curl_easy_setopt(link, CURLOPT_NOPROXY, "");
    if (settings->user_info[0]) {
        curl_easy_setopt(link, CURLOPT_USERPWD, settings->user_info);
    }
    set_up_tls(link, settings);
}

/* A status with no error_code is not the registry's own, and says nothing of the request. */
static void explain(long status, const json_t *answer, struct weir_error *err)
{
    const char *message = json_string_value(json_object_get(answer, "message"));
    bool is_of_request = (status == 404 || status == 409 || status == 422) &&
                         json_is_integer(json_object_get(answer, "error_code"));

    failure_set(err, SERIALIZATION_EXCEPTION,
                status == 200                    ? "the schema registry's answer (%ld) is not JSON"
                : status == 401 || status == 403 ? "the schema registry refused the login (%ld)"
                : status == 409 ? "the schema is incompatible with its subject's earlier ones (%ld)"
                                : "the schema registry answered with status %ld",
                status);
    if (is_of_request && message) {
        snprintf(err->cause, sizeof err->cause, "%.*s",
                 SLICE_ARGUMENTS(text_truncate(slice_of(message), LONGEST_QUOTE)));
    }
    err->retriable = !is_of_request;
}

/* The answer to a DELETE is a list, and any other an object. */
static json_t *ask_one(struct registry *registry, const char *path, const char *body,
                       struct weir_error *err)
{
    struct slice base = slice_of(registry->urls.items[registry->current]);
    CURL *link = registry->link;
    long status = 0;

    base.length -= base.data[base.length - 1] == '/';
    registry->received.length = 0;
    curl_easy_setopt(link, CURLOPT_URL,
                     arena_printf(&registry->scratch, "%.*s%s", SLICE_ARGUMENTS(base), path));
    curl_easy_setopt(link, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(link, CURLOPT_HTTPGET, (long)!body);
    curl_easy_setopt(link, CURLOPT_CUSTOMREQUEST, registry->is_deleting ? "DELETE" : NULL);
    CURLcode code = curl_easy_perform(link);

    registry->has_timed_out |= code == CURLE_OPERATION_TIMEDOUT;
    if (code != CURLE_OK) {
        failure_set(err, SERIALIZATION_EXCEPTION, "there was no answer from the schema registry");
        snprintf(err->cause, sizeof err->cause, "%s.",
                 code == CURLE_WRITE_ERROR ? "It is too long" : curl_easy_strerror(code));
        err->retriable = code != CURLE_WRITE_ERROR;
        return NULL;
    }
    json_t *answer =
        json_loadb(buffer_text(&registry->received), registry->received.length, 0, NULL);

    curl_easy_getinfo(link, CURLINFO_RESPONSE_CODE, &status);
    if (status == 200 && (registry->is_deleting ? json_is_array(answer) : json_is_object(answer))) {
        return answer;
    }
    explain(status, answer, err);
    json_decref(answer);
    return NULL;
}

/* A POST if there is a body, which it takes. The answer is the registry's to free. */
static json_t *ask(struct registry *registry, const char *path, json_t *body,
                   struct weir_error *err)
{
    char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    const char *key = arena_printf(&registry->scratch, "%s %s", path, text ? text : "");
    json_t *answer = json_object_get(registry->answers, key);

    if (!registry->link) {
        set_up(registry);
    }
    struct registry_watch *watch = registry->settings->watch;
    bool is_silent = !answer && watch && registry_watch_is_silent(watch);

    if (is_silent) {
        failure_set(err, SERIALIZATION_EXCEPTION, "there was no answer from the schema registry");
        err->retriable = true;
    }
    registry->has_timed_out = false;
    for (size_t i = 0; !answer && !is_silent && i < registry->urls.count; i++) {
        answer = ask_one(registry, path, text, err);
        if (answer) {
            json_object_set_new_nocheck(registry->answers, key, answer);
            registry->remembered_bytes += strlen(key) + registry->received.length;
        } else if (err->retriable) {
            registry->current = (registry->current + 1) % registry->urls.count;
        } else {
            break;
        }
    }
    if (watch && !answer && err->retriable && registry->has_timed_out) {
        registry_watch_note_silence(watch);
    }
    json_decref(body);
    free(text);
    return answer;
}

/* Calls */

static void begin_call(struct registry *registry)
{
    arena_reset(&registry->scratch);
    registry->texts = NULL;
    registry->text_count = 0;
    if (registry->remembered_bytes > MOST_REMEMBERED_BYTES) {
        json_object_clear(registry->answers);
        registry->remembered_bytes = 0;
    }
}

static const char *subject_path(struct registry *registry, const char *subject, const char *rest)
{
    char *escaped = curl_easy_escape(NULL, subject, 0);
    const char *path = arena_printf(&registry->scratch, "/subjects/%s%s", escaped, rest);

    curl_free(escaped);
    return path;
}

static int32_t number_in(const json_t *answer, const char *name)
{
    return (int32_t)json_integer_value(json_object_get(answer, name));
}

static bool has_text(const struct registry *registry, const char *text)
{
    for (size_t i = 0; i < registry->text_count; i++) {
        if (registry->texts[i].data == text) {
            return true;
        }
    }
    return false;
}

/* `steps_left` ends references that go round in a circle. */
static bool gather(struct registry *registry, const json_t *answer, size_t *steps_left,
                   struct weir_error *err)
{
    const char *text = json_string_value(json_object_get(answer, "schema"));
    const json_t *references = json_object_get(answer, "references");

    if (!text || *steps_left < json_array_size(references)) {
        return FAIL_AS(err, SERIALIZATION_EXCEPTION,
                       text ? "the schema has too many references"
                            : "the schema registry's answer has no schema");
    }
    if (has_text(registry, text)) {
        return true;
    }
    *steps_left -= json_array_size(references);
    for (size_t i = 0; i < json_array_size(references); i++) {
        const json_t *reference = json_array_get(references, i);
        const char *subject = json_string_value(json_object_get(reference, "subject"));
        const char *version =
            arena_printf(&registry->scratch, "/versions/%d", number_in(reference, "version"));
        const json_t *referred =
            ask(registry, subject_path(registry, subject ? subject : "", version), NULL, err);

        if (!referred || !gather(registry, referred, steps_left, err)) {
            return false;
        }
    }
    registry->texts = arena_extend(&registry->scratch, registry->texts, registry->text_count,
                                   sizeof *registry->texts);
    registry->texts[registry->text_count++] = slice_of(text);
    return true;
}

static bool read_schema(struct registry *registry, const json_t *answer,
                        struct registry_schema *out, struct weir_error *err)
{
    const char *format = json_string_value(json_object_get(answer, "schemaType"));
    size_t steps_left = MOST_REFERENCES;

    if (!answer || !gather(registry, answer, &steps_left, err)) {
        return false;
    }
    *out =
        (struct registry_schema){number_in(answer, "id"), number_in(answer, "version"),
                                 format ? format : "AVRO", registry->texts, registry->text_count};
    return true;
}

static json_t *ask_by_id(struct registry *registry, int32_t id, struct weir_error *err)
{
    return ask(registry, arena_printf(&registry->scratch, "/schemas/ids/%d", id), NULL, err);
}

static int is_called_off(void *flag, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                         curl_off_t sent)
{
    (void)to_receive;
    (void)received;
    (void)to_send;
    (void)sent;
    return *(_Atomic bool *)flag;
}

void registry_await_answer(struct registry *registry, _Atomic bool *gives_up)
{
    struct weir_error failure = {0};

    if (!registry->link) {
        set_up(registry);
    }
    curl_easy_setopt(registry->link, CURLOPT_XFERINFOFUNCTION, is_called_off);
    curl_easy_setopt(registry->link, CURLOPT_XFERINFODATA, (void *)gives_up);
    curl_easy_setopt(registry->link, CURLOPT_NOPROGRESS, 0L);
    do {
        begin_call(registry);
    } while (!ask_by_id(registry, 1, &failure) && failure.retriable && registry->has_timed_out &&
             !*gives_up);
    curl_easy_setopt(registry->link, CURLOPT_NOPROGRESS, 1L);
}

bool registry_fetch(struct registry *registry, int32_t id, struct registry_schema *out,
                    struct weir_error *err)
{
    begin_call(registry);
    bool is_found = read_schema(registry, ask_by_id(registry, id, err), out, err);

    out->id = id;
    return is_found;
}

bool registry_fetch_latest(struct registry *registry, const char *subject,
                           struct registry_schema *out, struct weir_error *err)
{
    begin_call(registry);
    return read_schema(
        registry, ask(registry, subject_path(registry, subject, "/versions/latest"), NULL, err),
        out, err);
}

bool registry_identify(struct registry *registry, const char *subject, const char *format,
                       struct slice text, bool may_add, int32_t *id, struct weir_error *err)
{
    begin_call(registry);
    const char *rest = arena_printf(&registry->scratch, "%s%s", may_add ? "/versions" : "",
                                    registry->settings->normalizes ? "?normalize=true" : "");
    json_t *body = json_pack("{so ss*}", "schema", json_of_text(text), "schemaType",
                             strcmp(format, "AVRO") == 0 ? NULL : format);
    const json_t *answer = ask(registry, subject_path(registry, subject, rest), body, err);

    *id = number_in(answer, "id");
    return answer && (json_is_integer(json_object_get(answer, "id")) ||
                      FAIL_AS(err, SERIALIZATION_EXCEPTION, "the schema registry gave no id"));
}

static json_t *body_of(const json_t *schema)
{
    return json_pack("{sO* sO* sO*}", "schema", json_object_get(schema, "schema"), "schemaType",
                     json_object_get(schema, "schemaType"), "references",
                     json_object_get(schema, "references"));
}

bool registry_add_by_id(struct registry *registry, const char *subject, int32_t id,
                        struct weir_error *err)
{
    begin_call(registry);
    const json_t *schema = ask_by_id(registry, id, err);

    return schema &&
           ask(registry, subject_path(registry, subject, "/versions"), body_of(schema), err);
}

bool registry_delete_subject(struct registry *registry, const char *subject, struct weir_error *err)
{
    long status = 0;

    begin_call(registry);
    registry->is_deleting = true;
    bool is_deleted = ask(registry, subject_path(registry, subject, ""), NULL, err) != NULL;

    registry->is_deleting = false;
    json_object_clear(registry->answers);
    curl_easy_getinfo(registry->link, CURLINFO_RESPONSE_CODE, &status);
    return is_deleted || (!err->retriable && status == 404);
}

bool registry_find_version(struct registry *registry, const char *subject, int32_t id,
                           int32_t *version, struct weir_error *err)
{
    begin_call(registry);
    const json_t *schema = ask_by_id(registry, id, err);

    if (!schema) {
        return false;
    }
    const json_t *answer =
        ask(registry, subject_path(registry, subject, "?deleted=true"), body_of(schema), err);
    long status = 0;

    /* A reader may be allowed to fetch schemas, and not to look into subjects. */
    curl_easy_getinfo(registry->link, CURLINFO_RESPONSE_CODE, &status);
    *version = number_in(answer, "version");
    return answer || !err->retriable || status == 403;
}
