/*
 * PostgreSQL sorts with strcoll, and glibc's strxfrm does not quite agree with it.
 *
 * A key has levels, with a byte of 1 between them: letters, accents, case and the rest. At the
 * second, runs of digits, punctuation and marks count backwards. When a letter follows such a run,
 * strcoll passes over its last character but one, which puts "9 A" before "9a". So that level is
 * taken from the key of the text without those characters. A sample of texts shows, when a locale
 * is opened, whether this library needs that.
 */
#include "data/libc_order.h"

#include <locale.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unicode/utf8.h>

#include "base/arena.h"

#define ACUTE "\u0301"
#define GRAVE "\u0300"

enum {
    SHORT_TEXT = 256,
    USUAL_KEY_GROWTH = 8,
    LEVEL_END = 1,
    REMEMBERED_CHARACTERS = 0x10000,
    LONGEST_SAMPLE = 4
};

enum direction {
    UNKNOWN,
    FORWARD,
    BACKWARD
};

struct libc_order {
    locale_t locale;
    bool skips; /* Its strcoll passes over those characters. */
    atomic_uchar directions[REMEMBERED_CHARACTERS];
};

/* A copy with the NUL that the C library wants. */
struct terminated {
    char *text;
    char room[SHORT_TEXT];
};

static void terminate(struct slice text, struct terminated *out)
{
    out->text = text.length < SHORT_TEXT ? out->room : memory_resize(NULL, text.length + 1, 1);
    if (text.length) {
        memcpy(out->text, text.data, text.length);
    }
    out->text[text.length] = '\0';
}

static void release(struct terminated *copy)
{
    if (copy->text != copy->room) {
        free(copy->text);
    }
}

int libc_order_compare(const struct libc_order *order, struct slice left, struct slice right)
{
    struct terminated first;
    struct terminated second;

    terminate(left, &first);
    terminate(right, &second);
    int result = strcoll_l(first.text, second.text, order->locale);

    release(&first);
    release(&second);
    return result;
}

/* Returns where the key starts. A NUL follows it, until more is appended. */
static size_t append_plain_key(const struct libc_order *order, const char *text, struct buffer *out)
{
    size_t room = 0;
    size_t length = USUAL_KEY_GROWTH * (strlen(text) + 1);

    while (length >= room) {
        room = length + 1;
        length = strxfrm_l(buffer_reserve(out, room), text, room, order->locale);
    }
    out->length += length;
    return out->length - length;
}

/* Of a key that ends in a NUL. */
static struct slice second_level(const char *key)
{
    const char *start = strchrnul(key, LEVEL_END);

    start += *start != '\0';
    return (struct slice){start, (size_t)(strchrnul(start, LEVEL_END) - start)};
}

/* Between two marks, a character that counts backwards lets them change places. */
static enum direction find_direction(const struct libc_order *order, struct slice character)
{
    struct buffer text = {0};
    struct buffer keys[2] = {{0}, {0}};

    buffer_printf(&text, ACUTE "%.*s" GRAVE, SLICE_ARGUMENTS(character));
    append_plain_key(order, buffer_text(&text), &keys[0]);
    append_plain_key(order, GRAVE, &keys[1]);
    bool is_backward = slice_starts_with(second_level(keys[0].data), second_level(keys[1].data));

    buffer_free(&text);
    buffer_free(&keys[0]);
    buffer_free(&keys[1]);
    return is_backward ? BACKWARD : FORWARD;
}

static enum direction direction_of(struct libc_order *order, int32_t code, struct slice character)
{
    if (code >= REMEMBERED_CHARACTERS) {
        return find_direction(order, character);
    }
    if (order->directions[code] == UNKNOWN) {
        order->directions[code] = (unsigned char)find_direction(order, character);
    }
    return (enum direction)order->directions[code];
}

/* Writes the text without the characters that strcoll passes over. False if there are none. */
static bool leave_out_skipped(struct libc_order *order, struct slice text, char *out)
{
    size_t run[2] = {0, 0}; /* The lengths of its last character but one, and of its last. */
    size_t length = 0;

    for (size_t i = 0; i < text.length;) {
        size_t start = i;
        int32_t code;

        U8_NEXT_OR_FFFD(text.data, i, text.length, code);
        bool is_backward =
            direction_of(order, code, (struct slice){text.data + start, i - start}) == BACKWARD;

        if (!is_backward && run[0]) {
            memmove(out + length - run[1] - run[0], out + length - run[1], run[1]);
            length -= run[0];
        }
        run[0] = is_backward ? run[1] : 0;
        run[1] = is_backward ? i - start : 0;
        memcpy(out + length, text.data + start, i - start);
        length += i - start;
    }
    out[length] = '\0';
    return length < text.length;
}

void libc_order_append(struct libc_order *order, struct slice text, struct buffer *out)
{
    struct terminated copy;

    terminate(text, &copy);
    size_t start = append_plain_key(order, copy.text, out);

    if (order->skips && leave_out_skipped(order, text, copy.text)) {
        size_t end = out->length++;
        size_t other = append_plain_key(order, copy.text, out);
        struct slice old = second_level(out->data + start);
        struct slice new = second_level(out->data + other);
        size_t kept = (size_t)(old.data - out->data);

        /* Fewer characters never give a longer level. */
        new.length = new.length < old.length ? new.length : old.length;
        memmove(out->data + kept, new.data, new.length);
        memmove(out->data + kept + new.length, old.data + old.length, end - kept - old.length);
        out->length = end - old.length + new.length;
    }
    release(&copy);
}

struct sample {
    struct slice text;
    struct slice key;
};

static int compare_keys(const void *left, const void *right)
{
    return slice_compare(((const struct sample *)left)->key, ((const struct sample *)right)->key);
}

/* Tries every short text of a few characters, chosen so that many tie in their letters. */
static bool keys_agree(struct libc_order *order)
{
    static const char *const characters[] = {"a", "A", "\u00e1", "9", " ", "-", ACUTE};
    struct arena arena = {0};
    struct buffer key = {0};
    size_t count = 1;
    bool agrees = true;

    for (int i = 0; i < LONGEST_SAMPLE; i++) {
        count = count * COUNT_OF(characters) + 1;
    }
    struct sample *samples = arena_alloc(&arena, count, sizeof *samples);

    for (size_t i = 1; i < count; i++) {
        struct slice shorter = samples[(i - 1) / COUNT_OF(characters)].text;

        samples[i].text = slice_of(arena_printf(&arena, "%.*s%s", SLICE_ARGUMENTS(shorter),
                                                characters[(i - 1) % COUNT_OF(characters)]));
        key.length = 0;
        libc_order_append(order, samples[i].text, &key);
        samples[i].key = arena_copy(&arena, buffer_slice(&key));
    }
    qsort(samples, count, sizeof *samples, compare_keys);
    for (size_t i = 1; agrees && i < count; i++) {
        int comparison = libc_order_compare(order, samples[i - 1].text, samples[i].text);

        agrees = slice_equal(samples[i - 1].key, samples[i].key) ? comparison == 0 : comparison < 0;
    }
    buffer_free(&key);
    arena_free(&arena);
    return agrees;
}

struct libc_order *libc_order_open(const char *locale, struct error *err)
{
    /* A name with a slash would be taken as a path. */
    locale_t opened = strchr(locale, '/') ? NULL : newlocale(LC_COLLATE_MASK, locale, NULL);

    if (!opened) {
        error_cause(err, "The locale \"%s\" is not installed where Weir runs.", locale);
        return NULL;
    }
    struct libc_order *order = memory_alloc(1, sizeof *order);

    order->locale = opened;
    order->skips = !keys_agree(order);
    if (order->skips && !keys_agree(order)) {
        error_cause(err, "The C library's keys for \"%s\" disagree with its own comparison.",
                    locale);
        freelocale(opened);
        free(order);
        return NULL;
    }
    return order;
}
