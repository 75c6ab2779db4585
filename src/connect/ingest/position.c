#include "connect/ingest/position.h"

#include <ctype.h>

#include "base/map.h"

enum {
    POS_BITS = 40
};

static uint64_t digits_at(struct slice text, size_t start)
{
    uint64_t number = 0;

    for (size_t i = start; i < text.length && isdigit((unsigned char)text.data[i]); i++) {
        number = number * 10 + (uint64_t)(text.data[i] - '0');
    }
    return number;
}

/* Where the digits at the end begin. */
static size_t last_number(struct slice text)
{
    size_t start = text.length;

    while (start && isdigit((unsigned char)text.data[start - 1])) {
        start--;
    }
    return start;
}

static struct slice text_in(const struct json_node *object, const char *name)
{
    const struct json_node *member = json_node_member(object, name);

    return member && member->kind != JSON_KIND_NULL ? member->text : (struct slice){0};
}

static uint64_t number_in(const struct json_node *object, const char *name)
{
    return digits_at(text_in(object, name), 0);
}

/* The sequence is the text ["last commit", "row"], where the first may be null. */
static void read_lsn(const struct json_node *source, struct source_position *out)
{
    struct slice sequence = text_in(source, "sequence");
    uint64_t parts[2] = {0};

    for (size_t i = 1, part = 0; i < sequence.length && part < 2; i++) {
        if (!parts[part] && isdigit((unsigned char)sequence.data[i])) {
            parts[part] = digits_at(sequence, i);
        }
        part += sequence.data[i] == ',';
    }
    out->minor = number_in(source, "lsn");
    out->minor = out->minor ? out->minor : parts[1];
    out->major = parts[0] > out->minor ? parts[0] : out->minor;
    out->transaction = number_in(source, "txId");
    out->kind = out->major ? POSITION_LSN : POSITION_NONE;
}

/* MySQL's GTID is server:number, and MariaDB's domain-server-number. */
static void read_binlog(const struct json_node *source, struct slice file,
                        struct source_position *out)
{
    struct slice gtid = text_in(source, "gtid");

    out->kind = POSITION_BINLOG;
    out->major = (digits_at(file, last_number(file)) << POS_BITS) + number_in(source, "pos");
    out->minor = number_in(source, "row");
    if (gtid.length) {
        struct slice server = {gtid.data, last_number(gtid)};

        out->transaction = digits_at(gtid, server.length);
        out->origin = memchr(gtid.data, ':', gtid.length) ? (uint32_t)map_hash(server) | 1
                                                          : digits_at(gtid, 0) + 1;
    }
}

struct source_position position_of_envelope(const struct json_node *envelope)
{
    const struct json_node *source = json_node_member(envelope, "source");
    struct source_position position = {0};

    position.sent_ms = (int64_t)(number_in(envelope, "ts_ms") & INT64_MAX);
    if (!source) {
        return position;
    }
    struct slice file = text_in(source, "file");

    position.time_ms = (int64_t)(number_in(source, "ts_ms") & INT64_MAX);
    if (file.length) {
        read_binlog(source, file, &position);
    } else {
        read_lsn(source, &position);
    }
    return position;
}

static int order_of(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static int compare_times(const struct source_position *left, const struct source_position *right)
{
    if (left->time_ms && right->time_ms && left->time_ms != right->time_ms) {
        return left->time_ms > right->time_ms ? 1 : -1;
    }
    return left->sent_ms && right->sent_ms
               ? order_of((uint64_t)left->sent_ms, (uint64_t)right->sent_ms)
               : 0;
}

int position_compare(const struct source_position *left, const struct source_position *right)
{
    bool are_gtids = left->origin && right->origin;
    bool share_transaction = left->transaction && left->transaction == right->transaction;

    /* Files and their positions belong to one server, so after a failover only times are left. */
    if (left->kind == POSITION_NONE || left->kind != right->kind ||
        (are_gtids && left->origin != right->origin)) {
        return compare_times(left, right);
    }
    if (are_gtids && !share_transaction) {
        return order_of(left->transaction, right->transaction);
    }
    /* After a restart, Debezium may give a transaction another last commit than it did before. */
    if (left->major != right->major && !(left->kind == POSITION_LSN && share_transaction)) {
        return order_of(left->major, right->major);
    }
    return order_of(left->minor, right->minor);
}

bool position_is_much_later(const struct source_position *position,
                            const struct source_position *other)
{
    return other->time_ms && position->time_ms - other->time_ms > POSITION_MUCH_LATER_MS;
}

void position_encode(const struct source_position *position, struct buffer *out)
{
    buffer_append_byte(out, (uint8_t)position->kind);
    buffer_append_varint(out, position->minor);
    buffer_append_varint(out, position->major - position->minor);
    buffer_append_varint(out, position->origin);
    buffer_append_varint(out, position->transaction);
    buffer_append_signed(out, position->time_ms);
    buffer_append_signed(out, position->sent_ms - position->time_ms);
}

struct source_position position_decode(struct decoder *decoder)
{
    struct source_position position = {.kind = (enum position_kind)decode_byte(decoder)};

    position.minor = decode_varint(decoder);
    position.major = position.minor + decode_varint(decoder);
    position.origin = decode_varint(decoder);
    position.transaction = decode_varint(decoder);
    position.time_ms = decode_signed(decoder);
    position.sent_ms = position.time_ms + decode_signed(decoder);
    return position;
}
