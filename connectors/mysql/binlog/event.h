/* event.h - the events of the log, taken apart one at a time. */
#pragma once

#include "base/error.h"
#include "mysql/binlog/position.h"

enum my_event_type {
    MY_EVENT_QUERY = 2,
    MY_EVENT_STOP = 3,
    MY_EVENT_ROTATE = 4,
    MY_EVENT_INTVAR = 5,
    MY_EVENT_APPEND_BLOCK = 9,
    MY_EVENT_DELETE_FILE = 11,
    MY_EVENT_RAND = 13,
    MY_EVENT_USER_VAR = 14,
    MY_EVENT_FORMAT = 15,
    MY_EVENT_XID = 16,
    MY_EVENT_BEGIN_LOAD = 17,
    MY_EVENT_EXECUTE_LOAD = 18,
    MY_EVENT_TABLE_MAP = 19,
    /* Each form of rows has three types in a row: write, update and delete. */
    MY_EVENT_ROWS_V1 = 23,
    MY_EVENT_INCIDENT = 26,
    MY_EVENT_HEARTBEAT = 27,
    MY_EVENT_ROWS_QUERY = 29,
    MY_EVENT_ROWS_V2 = 30,
    MY_EVENT_GTID = 33,
    MY_EVENT_ANONYMOUS_GTID = 34,
    MY_EVENT_PREVIOUS_GTIDS = 35,
    MY_EVENT_TRANSACTION_CONTEXT = 36,
    MY_EVENT_VIEW_CHANGE = 37,
    MY_EVENT_XA_PREPARE = 38,
    MY_EVENT_PARTIAL_UPDATE = 39,
    MY_EVENT_PAYLOAD = 40,
    MY_EVENT_HEARTBEAT_V2 = 41,
    MY_EVENT_TAGGED_GTID = 42,
    /* MariaDB's */
    MY_EVENT_ANNOTATION = 160,
    MY_EVENT_CHECKPOINT = 161,
    MY_EVENT_DOMAIN_GTID = 162,
    MY_EVENT_GTID_LIST = 163,
    MY_EVENT_START_ENCRYPTION = 164,
    MY_EVENT_COMPRESSED_QUERY = 165,
    MY_EVENT_COMPRESSED_ROWS_V1 = 166,
    MY_EVENT_COMPRESSED_ROWS_V2 = 169,
};

enum {
    MY_EVENT_HEADER_BYTES = 19,
    MY_LARGEST_EVENT = 1024 * 1024 * 1024, /* The most that max_allowed_packet can be. */
};

struct my_event {
    uint8_t type;
    bool may_be_ignored;
    uint32_t seconds;
    uint32_t server_id;
    uint32_t size;
    uint32_t end; /* The low bits of the offset after it. 0 if it is not from a file. */
    struct slice body;
    struct slice whole; /* Neither has the checksum. */
};

struct my_query {
    uint32_t thread;
    uint32_t collation; /* The client's. */
    bool has_escapes;
    struct slice database;
    struct slice text;
};

/* The event that opens a transaction. */
struct my_opening {
    struct my_gtid gtid;  /* Its source is empty if GTIDs are off. */
    int64_t committed_us; /* 0 if the server does not say. */
    bool is_begin;        /* No BEGIN follows, though the transaction has an end. */
    bool is_xa;
    bool is_tentative; /* An ALTER that is logged again if it succeeds. */
};

/* Checks the size, and the checksum if there is one. */
MUST_CHECK bool my_event_decode(struct slice bytes, bool has_checksum, struct my_event *out);
/* Of a format description: whether the file's events have checksums. */
bool my_event_announces_checksums(const struct my_event *event);
/* The text may be in `scratch`. */
MUST_CHECK bool my_event_query(const struct my_event *event, struct buffer *scratch,
                               struct my_query *out);
MUST_CHECK bool my_event_opening(const struct my_event *event, struct my_opening *out);
/* Replaces `out` with what MariaDB compressed, in an event or a column. */
MUST_CHECK bool my_inflate(struct slice bytes, struct buffer *out);

/* The events inside one of MySQL's compressed transactions. A zeroed one has none. */
struct my_payload {
    void *stream;
    struct slice input;
    bool is_compressed;
    uint64_t remaining; /* Bytes of events. */
    struct buffer event;
};

/* The event must last until the payload has been read. */
MUST_CHECK bool my_payload_open(struct my_payload *payload, const struct my_event *event);
/* While some remain. */
MUST_CHECK bool my_payload_next(struct my_payload *payload, struct slice *out);
void my_payload_free(struct my_payload *payload);
