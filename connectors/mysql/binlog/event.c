#include "mysql/binlog/event.h"

#include <zlib.h>
#include <zstd.h>

#include "data/binary.h"
#include "data/digits.h"
#include "mysql/binlog/wire.h"

enum {
    CHECKSUM_BYTES = 4,
    SIZE_OFFSET = 9,
    IGNORABLE_FLAG = 0x80,
    NO_BACKSLASH_ESCAPES = 1 << 20,
    LOAD_HEADER_EXTRA_BYTES = 13,
};

bool my_event_decode(struct slice bytes, bool has_checksum, struct my_event *out)
{
    struct decoder decoder = {.rest = bytes};

    out->seconds = (uint32_t)my_decode_number(&decoder, 4);
    out->type = decode_byte(&decoder);
    out->server_id = (uint32_t)my_decode_number(&decoder, 4);
    out->size = (uint32_t)my_decode_number(&decoder, 4);
    out->end = (uint32_t)my_decode_number(&decoder, 4);
    out->may_be_ignored = my_decode_number(&decoder, 2) & IGNORABLE_FLAG;
    /* A format description has room for one in any case, and the sender edits it. */
    has_checksum &= out->type != MY_EVENT_FORMAT;
    out->body = decode_bytes(&decoder, decoder.rest.length - (has_checksum ? CHECKSUM_BYTES : 0));
    out->whole = (struct slice){bytes.data, MY_EVENT_HEADER_BYTES + out->body.length};
    return !decoder.failed &&
           (!has_checksum || my_decode_number(&decoder, CHECKSUM_BYTES) ==
                                 crc32_z(0, (const Bytef *)bytes.data, out->whole.length));
}

bool my_event_announces_checksums(const struct my_event *event)
{
    struct slice body = event->body;

    return body.length > CHECKSUM_BYTES && body.data[body.length - CHECKSUM_BYTES - 1] == 1;
}

/* Statements */

/* Those that matter come first. A code that is not known here hides where the next begins. */
static void read_session(struct decoder variables, struct my_query *out)
{
    enum {
        FLAGS = 0,
        SQL_MODE = 1,
        AUTO_INCREMENT = 3,
        CHARSETS = 4,
        CATALOG = 6
    };

    while (variables.rest.length) {
        uint8_t code = decode_byte(&variables);

        if (code == FLAGS || code == AUTO_INCREMENT) {
            decode_bytes(&variables, 4);
        } else if (code == SQL_MODE) {
            out->has_escapes = !(my_decode_number(&variables, 8) & NO_BACKSLASH_ESCAPES);
        } else if (code == CATALOG) {
            decode_bytes(&variables, decode_byte(&variables));
        } else {
            out->collation = code == CHARSETS ? (uint32_t)my_decode_number(&variables, 2) : 0;
            return;
        }
    }
}

bool my_event_query(const struct my_event *event, struct buffer *scratch, struct my_query *out)
{
    struct decoder decoder = {.rest = event->body};

    *out =
        (struct my_query){.thread = (uint32_t)my_decode_number(&decoder, 4), .has_escapes = true};
    decode_bytes(&decoder, 4); /* How long it ran. */

    size_t database_length = decode_byte(&decoder);

    decode_bytes(&decoder, 2); /* Its error. */

    size_t variables_length = my_decode_number(&decoder, 2);

    decode_bytes(&decoder, event->type == MY_EVENT_EXECUTE_LOAD ? LOAD_HEADER_EXTRA_BYTES : 0);
    read_session((struct decoder){.rest = decode_bytes(&decoder, variables_length)}, out);
    out->database = decode_bytes(&decoder, database_length);
    decode_byte(&decoder);
    out->text = decoder.rest;
    if (decoder.failed || event->type != MY_EVENT_COMPRESSED_QUERY) {
        return !decoder.failed;
    }
    bool inflated = my_inflate(decoder.rest, scratch);

    out->text = buffer_slice(scratch);
    return inflated;
}

/* GTIDs */

static void set_source(struct my_gtid *gtid, struct slice uuid, struct slice tag)
{
    char *out = gtid->source;

    for (size_t i = 0; i < uuid.length; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10) {
            *out++ = '-';
        }
        binary_write_hex((struct slice){&uuid.data[i], 1}, out);
        out += 2;
    }
    if (tag.length && tag.length <= MY_LONGEST_TAG) {
        *out++ = ':';
        memcpy(out, tag.data, tag.length);
    }
}

static void read_uuid_gtid(struct decoder *decoder, bool is_anonymous, struct my_opening *out)
{
    enum {
        CLOCK_BYTES = 17,
        TIME_BYTES = 7
    };

    decode_byte(decoder);

    struct slice uuid = decode_bytes(decoder, MY_UUID_BYTES);

    set_source(&out->gtid, is_anonymous ? slice_of("") : uuid, slice_of(""));
    out->gtid.first = out->gtid.last = my_decode_number(decoder, 8);
    if (decoder->rest.length >= CLOCK_BYTES + TIME_BYTES) {
        decode_bytes(decoder, CLOCK_BYTES);

        uint64_t time = my_decode_number(decoder, TIME_BYTES);
        /* With this bit, the time on the server where it first committed follows. */
        bool was_replicated = time >> 55;

        out->committed_us =
            (int64_t)(was_replicated ? my_decode_number(decoder, TIME_BYTES) : time);
    }
}

/* The ones at the low end of its first byte count the bytes that follow. */
static uint64_t decode_serialized(struct decoder *decoder)
{
    uint8_t first = decode_byte(decoder);
    unsigned extra = (unsigned)__builtin_ctz(~(unsigned)first);
    uint64_t rest = my_decode_number(decoder, extra);

    return extra == 8 ? rest : (rest << 8 | first) >> (extra + 1);
}

/* Three numbers open it, and then each field follows its own number. */
static void read_tagged_gtid(struct decoder *decoder, struct my_opening *out)
{
    char uuid[MY_UUID_BYTES];

    for (int i = 0; i < 3 + 2 + 1; i++) {
        decode_serialized(decoder);
    }
    for (size_t i = 0; i < sizeof uuid; i++) {
        uuid[i] = (char)decode_serialized(decoder);
    }
    decode_serialized(decoder);
    out->gtid.first = out->gtid.last = decode_serialized(decoder) >> 1;
    decode_serialized(decoder);
    set_source(&out->gtid, (struct slice){uuid, sizeof uuid},
               decode_bytes(decoder, decode_serialized(decoder)));
}

static void read_domain_gtid(struct decoder *decoder, uint32_t server_id, struct my_opening *out)
{
    enum {
        STANDALONE = 1,
        HAS_GROUP = 2,
        PREPARED_XA = 64,
        COMPLETED_XA = 128,
        STARTS_OR_UNDOES_ALTER = 2 | 8
    };
    char room[DIGITS_LONGEST];

    out->gtid.first = server_id;
    out->gtid.last = my_decode_number(decoder, 8);

    struct slice domain = digits_of(my_decode_number(decoder, 4), room);
    uint8_t flags = decode_byte(decoder);

    memcpy(out->gtid.source, domain.data, domain.length);
    out->is_begin = !(flags & STANDALONE);
    out->is_xa = flags & PREPARED_XA;
    decode_bytes(decoder, flags & HAS_GROUP ? 8 : 0);
    out->is_tentative = !(flags & (PREPARED_XA | COMPLETED_XA)) && decoder->rest.length &&
                        decode_byte(decoder) & STARTS_OR_UNDOES_ALTER;
}

bool my_event_opening(const struct my_event *event, struct my_opening *out)
{
    struct decoder decoder = {.rest = event->body};

    *out = (struct my_opening){0};
    if (event->type == MY_EVENT_DOMAIN_GTID) {
        read_domain_gtid(&decoder, event->server_id, out);
    } else if (event->type == MY_EVENT_TAGGED_GTID) {
        read_tagged_gtid(&decoder, out);
    } else {
        read_uuid_gtid(&decoder, event->type == MY_EVENT_ANONYMOUS_GTID, out);
    }
    return !decoder.failed;
}

/* Compression */

/* The first byte counts the bytes of the length, and says whether zlib's own header is left out. */
bool my_inflate(struct slice bytes, struct buffer *out)
{
    struct decoder decoder = {.rest = bytes};
    uint8_t header = decode_byte(&decoder);
    uint64_t length = decode_big_endian(&decoder, header & 7);
    z_stream stream = {.next_in = (Bytef *)decoder.rest.data,
                       .avail_in = (uInt)decoder.rest.length};

    if (decoder.failed || length > MY_LARGEST_EVENT ||
        inflateInit2(&stream, header & 8 ? -MAX_WBITS : MAX_WBITS) != Z_OK) {
        return false;
    }
    buffer_reset(out);
    stream.next_out = (Bytef *)buffer_reserve(out, length);
    stream.avail_out = (uInt)length;

    bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_out == length;

    inflateEnd(&stream);
    out->length = is_whole ? length : 0;
    return is_whole;
}

bool my_payload_open(struct my_payload *payload, const struct my_event *event)
{
    enum {
        METHOD_FIELD = 2,
        SIZE_FIELD = 3,
        ZSTD = 0,
        NONE = 255
    };
    struct decoder decoder = {.rest = event->body};
    uint64_t method = NONE;
    uint64_t size = 0;

    for (uint64_t field; (field = my_decode_packed(&decoder));) {
        struct decoder value = {.rest = decode_bytes(&decoder, my_decode_packed(&decoder))};

        method = field == METHOD_FIELD ? my_decode_packed(&value) : method;
        size = field == SIZE_FIELD ? my_decode_packed(&value) : size;
    }
    payload->input = decoder.rest;
    payload->is_compressed = method == ZSTD;
    payload->remaining = payload->is_compressed ? size : decoder.rest.length;
    payload->stream = payload->stream ? payload->stream : ZSTD_createDStream();
    return !decoder.failed && (method == ZSTD || method == NONE) && payload->stream &&
           !ZSTD_isError(ZSTD_DCtx_reset(payload->stream, ZSTD_reset_session_only));
}

static bool unpack(struct my_payload *payload, size_t length)
{
    if (length > payload->remaining) {
        return false;
    }
    ZSTD_inBuffer input = {payload->input.data, payload->input.length, 0};
    ZSTD_outBuffer output = {buffer_reserve(&payload->event, length), length, 0};

    if (!payload->is_compressed) {
        memcpy(output.dst, input.src, length);
        input.pos = output.pos = length;
    }
    while (output.pos < length) {
        size_t before = input.pos + output.pos;

        if (ZSTD_isError(ZSTD_decompressStream(payload->stream, &output, &input)) ||
            input.pos + output.pos == before) {
            return false;
        }
    }
    payload->input = slice_from(payload->input, input.pos);
    payload->event.length += length;
    payload->remaining -= length;
    return true;
}

bool my_payload_next(struct my_payload *payload, struct slice *out)
{
    buffer_reset(&payload->event);
    if (!unpack(payload, MY_EVENT_HEADER_BYTES)) {
        return false;
    }
    struct decoder header = {.rest = slice_from(buffer_slice(&payload->event), SIZE_OFFSET)};
    uint64_t size = my_decode_number(&header, 4);
    bool is_whole = size >= MY_EVENT_HEADER_BYTES && size <= MY_LARGEST_EVENT &&
                    unpack(payload, size - MY_EVENT_HEADER_BYTES);

    *out = buffer_slice(&payload->event);
    return is_whole;
}

void my_payload_free(struct my_payload *payload)
{
    ZSTD_freeDStream(payload->stream);
    buffer_free(&payload->event);
    *payload = (struct my_payload){0};
}
