#include "mysql/binlog/position.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "data/binary.h"
#include "data/digits.h"
#include "mysql/binlog/wire.h"

void my_position_set(struct my_position *position, struct slice file, uint64_t offset)
{
    snprintf(position->file, sizeof position->file, "%.*s", SLICE_ARGUMENTS(file));

    const char *dot = strrchr(position->file, '.');

    position->file_number = dot ? strtoull(dot + 1, NULL, 10) : 0;
    position->offset = offset;
}

static bool is_domain(const struct my_gtid *gtid)
{
    return strnlen(gtid->source, MY_UUID_LENGTH) < MY_UUID_LENGTH;
}

static void print_numbers(const struct my_gtid *gtid, struct buffer *out)
{
    buffer_append_byte(out, is_domain(gtid) ? '-' : ':');
    digits_append_padded(gtid->first, 1, out);
    if (is_domain(gtid) || gtid->last > gtid->first) {
        buffer_append_byte(out, '-');
        digits_append_padded(gtid->last, 1, out);
    }
}

void my_gtid_print(const struct my_gtid *gtid, struct buffer *out)
{
    buffer_append_text(out, gtid->source);
    print_numbers(gtid, out);
}

static bool comes_before(const struct my_gtid *item, const struct my_gtid *gtid)
{
    int order = strcmp(item->source, gtid->source);

    return order < 0 || (order == 0 && !is_domain(gtid) && item->last + 1 < gtid->first);
}

void my_gtids_add(struct my_gtids *set, const struct my_gtid *gtid)
{
    struct my_gtid merged = *gtid;
    size_t start = 0;

    while (start < set->count && comes_before(&set->items[start], gtid)) {
        start++;
    }
    size_t end = start;

    for (; end < set->count && strcmp(set->items[end].source, gtid->source) == 0; end++) {
        const struct my_gtid *item = &set->items[end];

        if (is_domain(gtid)) {
            continue;
        }
        if (item->first > gtid->last + 1) {
            break;
        }
        merged.first = item->first < merged.first ? item->first : merged.first;
        merged.last = item->last > merged.last ? item->last : merged.last;
    }
    if (end == start) {
        set->items = memory_resize(set->items, set->count + 1, sizeof merged);
    }
    if (end != start + 1) {
        memmove(&set->items[start + 1], &set->items[end], (set->count - end) * sizeof merged);
        set->count = set->count + 1 - (end - start);
    }
    set->items[start] = merged;
}

static bool take_number(const char **text, uint64_t *out)
{
    char *end;

    if (!digits_is_digit(**text)) {
        return false;
    }
    *out = strtoull(*text, &end, 10);
    *text = end;
    return true;
}

static bool take_symbol(const char **text, char symbol)
{
    bool found = **text == symbol;

    *text += found;
    return found;
}

static bool parse_domain(struct my_gtids *set, const char **text)
{
    struct my_gtid gtid = {0};
    uint64_t domain;

    if (!take_number(text, &domain) || !take_symbol(text, '-') || !take_number(text, &gtid.first) ||
        !take_symbol(text, '-') || !take_number(text, &gtid.last)) {
        return false;
    }
    snprintf(gtid.source, sizeof gtid.source, "%u", (unsigned)domain);
    my_gtids_add(set, &gtid);
    return true;
}

static bool parse_uuid_ranges(struct my_gtids *set, const char **text)
{
    struct my_gtid gtid = {0};

    for (size_t i = 0; i < MY_UUID_LENGTH; i++) {
        gtid.source[i] = (char)tolower((uint8_t)(*text)[i]);
    }
    *text += MY_UUID_LENGTH;
    while (take_symbol(text, ':')) {
        size_t tag_length = strcspn(*text, ":,");

        if (take_number(text, &gtid.first)) {
            gtid.last = gtid.first;
            if (take_symbol(text, '-') && !take_number(text, &gtid.last)) {
                return false;
            }
            my_gtids_add(set, &gtid);
        } else if (tag_length && tag_length <= MY_LONGEST_TAG) {
            snprintf(gtid.source + MY_UUID_LENGTH, MY_LONGEST_TAG + 2, ":%.*s", (int)tag_length,
                     *text);
            *text += tag_length;
        } else {
            return false;
        }
    }
    return true;
}

bool my_gtids_parse(struct my_gtids *set, const char *text)
{
    for (text += strspn(text, ", \r\n"); *text; text += strspn(text, ", \r\n")) {
        bool has_uuid = strspn(text, "0123456789abcdefABCDEF-") == MY_UUID_LENGTH &&
                        text[MY_UUID_LENGTH] == ':';

        if (!(has_uuid ? parse_uuid_ranges : parse_domain)(set, &text)) {
            return false;
        }
    }
    return true;
}

static bool shares_source(const struct my_gtids *set, size_t index)
{
    return index && strcmp(set->items[index - 1].source, set->items[index].source) == 0;
}

void my_gtids_print(const struct my_gtids *set, struct buffer *out)
{
    for (size_t i = 0; i < set->count; i++) {
        const char *source = set->items[i].source;

        if (i && !is_domain(&set->items[i]) &&
            strncmp(source, set->items[i - 1].source, MY_UUID_LENGTH) == 0) {
            buffer_append_text(out, shares_source(set, i) ? "" : source + MY_UUID_LENGTH);
        } else {
            buffer_append_text(out, i ? "," : "");
            buffer_append_text(out, source);
        }
        print_numbers(&set->items[i], out);
    }
}

static void encode_source(const char *source, bool has_tags, struct buffer *out)
{
    const char *tag = source + MY_UUID_LENGTH + (source[MY_UUID_LENGTH] == ':');

    for (size_t i = 0; i < MY_UUID_BYTES; i++, source += 2) {
        source += *source == '-';
        buffer_append_byte(
            out, (uint8_t)(binary_hex_digit(source[0]) * 16 + binary_hex_digit(source[1])));
    }
    if (has_tags) {
        buffer_append_byte(out, (uint8_t)(strlen(tag) << 1));
        buffer_append_text(out, tag);
    }
}

/* The form that can hold tags has a 1 on each side of its count. Older servers lack it. */
void my_gtids_encode(const struct my_gtids *set, struct buffer *out)
{
    uint64_t sources = 0;
    bool has_tags = false;

    for (size_t i = 0; i < set->count; i++) {
        sources += !shares_source(set, i);
        has_tags |= set->items[i].source[MY_UUID_LENGTH] == ':';
    }
    my_append_number(has_tags ? UINT64_C(1) << 56 | sources << 8 | 1 : sources, 8, out);
    for (size_t i = 0; i < set->count; i++) {
        size_t ranges = 1;

        if (!shares_source(set, i)) {
            while (i + ranges < set->count && shares_source(set, i + ranges)) {
                ranges++;
            }
            encode_source(set->items[i].source, has_tags, out);
            my_append_number(ranges, 8, out);
        }
        my_append_number(set->items[i].first, 8, out);
        my_append_number(set->items[i].last + 1, 8, out);
    }
}

static bool covers(const struct my_gtid *item, const struct my_gtid *gtid)
{
    return strcmp(item->source, gtid->source) == 0 && item->last >= gtid->last &&
           (is_domain(gtid) || item->first <= gtid->first);
}

bool my_gtids_contain(const struct my_gtids *set, const struct my_gtids *part)
{
    for (size_t i = 0, found = 0; i < part->count; i++) {
        while (found < set->count && !covers(&set->items[found], &part->items[i])) {
            found++;
        }
        if (found == set->count) {
            return false;
        }
    }
    return true;
}

void my_gtids_free(struct my_gtids *set)
{
    free(set->items);
    *set = (struct my_gtids){0};
}
