#include "base/secrets.h"

#include <ctype.h>
#include <pthread.h>

#include "base/arena.h"
#include "base/text.h"
#include "base/url_secrets.h"

enum {
    SHORTEST_UNQUOTED = 4
};

struct secret {
    struct slice value;
    struct slice reference;
    struct secret *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct arena arena;
static struct secret *secrets; /* The longest first, since one may hold another. */

void secrets_add(const char *value, struct slice reference)
{
    struct slice text = text_trim(slice_of(value));
    struct secret **place = &secrets;

    pthread_mutex_lock(&lock);
    while (*place && (*place)->value.length >= text.length && !slice_equal((*place)->value, text)) {
        place = &(*place)->next;
    }
    if (text.length && !(*place && slice_equal((*place)->value, text))) {
        struct secret *secret = arena_alloc(&arena, 1, sizeof *secret);

        *secret = (struct secret){arena_copy(&arena, text), arena_copy(&arena, reference), *place};
        *place = secret;
    }
    pthread_mutex_unlock(&lock);
}

static bool stands_at(struct slice text, size_t start, struct slice value)
{
    if (!slice_starts_with(slice_from(text, start), value)) {
        return false;
    }
    size_t end = start + value.length;
    uint8_t before = start > 0 ? (uint8_t)text.data[start - 1] : ' ';
    uint8_t after = end < text.length ? (uint8_t)text.data[end] : ' ';

    if (value.length < SHORTEST_UNQUOTED) {
        return before == after && (before == '"' || before == '\'');
    }
    return !(isalnum(before) && isalnum((uint8_t)value.data[0])) &&
           !(isalnum(after) && isalnum((uint8_t)text.data[end - 1]));
}

/* Copies what begins at `start`, and returns its length. A reference stays as it is. */
static size_t copy_piece(struct slice text, size_t start, struct buffer *out)
{
    for (const struct secret *secret = secrets; secret; secret = secret->next) {
        bool is_reference = slice_starts_with(slice_from(text, start), secret->reference);

        if (is_reference || stands_at(text, start, secret->value)) {
            buffer_append_slice(out, secret->reference);
            return is_reference ? secret->reference.length : secret->value.length;
        }
    }
    buffer_append(out, text.data + start, 1);
    return 1;
}

void secrets_conceal(struct buffer *text, size_t start)
{
    struct buffer original = {0};

    pthread_mutex_lock(&lock);
    if (secrets) {
        buffer_set(&original, slice_from(buffer_slice(text), start));
        text->length = start;
    }
    for (size_t next = 0; next < original.length;) {
        next += copy_piece(buffer_slice(&original), next, text);
    }
    pthread_mutex_unlock(&lock);
    buffer_free(&original);
    url_secrets_conceal(text, start);
}
