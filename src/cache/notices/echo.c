#include "cache/notices/echo.h"

#include <stdlib.h>

#include "base/memory.h"
#include "cache/notices/format.h"

/* A view or table on the board. */
struct copy {
    struct copy *next;
    uint32_t id;
    uint64_t hash; /* Of its description. */
    struct shape *shape;
    bool is_readable;
    bool is_listed;
    struct posting *posting;
    struct view_writes writes;
    struct feed *feeds; /* They have only ids, and sources of barriers that do nothing. */
};

struct echo {
    struct store *store;
    struct board *board;
    struct copy *copies[NOTICE_SOURCE_COUNT];
    struct buffer boards[NOTICE_SOURCE_COUNT]; /* As they were last read. */
    struct buffer record;
    struct arena scratch;
};

/* One board's record, as it is read. */
struct round {
    enum notice_source source;
    struct decoder rest;
    struct feed **feeds;
    size_t feed_count;
    struct publication *publication;
    struct post *posts;
    size_t post_count;
};

struct echo *echo_open(struct store *store, struct board *board)
{
    struct echo *echo = memory_alloc(1, sizeof *echo);

    echo->store = store;
    echo->board = board;
    return echo;
}

static void remove_unlisted(struct echo *echo, enum notice_source source)
{
    for (struct copy **link = &echo->copies[source]; *link;) {
        struct copy *copy = *link;

        if (copy->is_listed) {
            copy->is_listed = false;
            link = &copy->next;
            continue;
        }
        *link = copy->next;
        board_remove(echo->board, copy->posting);
        shape_release(copy->shape);
        free(copy->feeds);
        free(copy);
    }
}

void echo_close(struct echo *echo)
{
    for (enum notice_source source = 0; source < NOTICE_SOURCE_COUNT; source++) {
        remove_unlisted(echo, source);
        buffer_free(&echo->boards[source]);
    }
    buffer_free(&echo->record);
    arena_free(&echo->scratch);
    free(echo);
}

/* One that is missing is empty. */
static bool read_record(struct echo *echo, const char *kind, uint32_t id, struct error *err)
{
    struct buffer key = {0};

    echo->record.length = 0;
    enum store_result result = store_get(echo->store, NULL, STORE_META,
                                         epoch_record_key(kind, id, &key), &echo->record, err);

    buffer_free(&key);
    return result != STORE_FAILED;
}

static void read_feeds(struct echo *echo, struct round *round)
{
    round->feed_count = round->rest.rest.length ? decode_varint(&round->rest) : 0;
    round->feeds = arena_alloc(&echo->scratch, round->feed_count, sizeof *round->feeds);
    for (size_t i = 0; i < round->feed_count; i++) {
        struct feed *feed = arena_alloc(&echo->scratch, 1, sizeof *feed);

        feed->id = (uint32_t)decode_varint(&round->rest);
        feed->barriers.is_hidden = decode_varint(&round->rest);
        struct slice position = decode_sized(&round->rest);

        feed->mark.position =
            (struct buffer){.data = (char *)position.data, .length = position.length};
        feed->mark.as_of_ms = decode_signed(&round->rest);
        round->feeds[i] = feed;
    }
}

static void ignore_barrier(void *context, uint64_t ticket)
{
    (void)context;
    (void)ticket;
}

/* A view keeps its name and its feeds for as long as its id. */
static void post_copy(struct echo *echo, const struct round *round, struct copy *copy,
                      struct decoder *description)
{
    const char *name = arena_text(&echo->scratch, decode_sized(description));
    size_t count = decode_varint(description);
    struct feed **feeds = arena_alloc(&echo->scratch, count, sizeof *feeds);

    copy->feeds = copy->feeds ? copy->feeds : memory_alloc(count + 1, sizeof *copy->feeds);
    for (size_t i = 0; i < count; i++) {
        uint64_t id = decode_varint(description);

        for (size_t j = 0; !copy->posting && j < round->feed_count; j++) {
            if (round->feeds[j]->id == id) {
                copy->feeds[i].id = round->feeds[j]->id;
                copy->feeds[i].barriers = round->feeds[j]->barriers;
                copy->feeds[i].barriers.request = ignore_barrier;
            }
        }
        feeds[i] = &copy->feeds[i];
    }
    if (!copy->posting) {
        copy->posting = board_add(echo->board, name, feeds, count, &copy->writes);
    }
}

static struct copy *find_copy(struct echo *echo, const struct round *round, uint32_t id,
                              uint64_t hash, struct error *err)
{
    struct copy *copy = echo->copies[round->source];

    while (copy && copy->id != id) {
        copy = copy->next;
    }
    if (copy && copy->hash == hash) {
        return copy;
    }
    if (!read_record(echo, notice_description_kind(round->source), id, err)) {
        return NULL;
    }
    if (!copy) {
        copy = memory_alloc(1, sizeof *copy);
        *copy = (struct copy){.next = echo->copies[round->source], .id = id};
        echo->copies[round->source] = copy;
    }
    struct decoder description = {.rest = buffer_slice(&echo->record)};

    post_copy(echo, round, copy, &description);
    bool has_shape = decode_varint(&description);

    shape_release(copy->shape);
    copy->shape = has_shape ? notice_decode_shape(&description) : NULL;
    copy->is_readable = !has_shape || copy->shape;
    copy->hash = hash;
    return copy;
}

static bool read_notice(struct echo *echo, struct round *round, struct error *err)
{
    uint32_t id = (uint32_t)decode_varint(&round->rest);
    struct copy *copy = find_copy(echo, round, id, decode_varint(&round->rest), err);
    enum notice_state state = (enum notice_state)decode_varint(&round->rest);

    if (!copy) {
        return false;
    }
    struct post post = {.posting = copy->posting, .shape = copy->shape};

    if (state == NOTICE_FAILED) {
        struct error *failure = arena_alloc(&echo->scratch, 1, sizeof *failure);

        error_decode(&round->rest, failure);
        post.error = failure;
    } else if (state == NOTICE_LIVE) {
        post.row_count = decode_signed(&round->rest);
    }
    post.publication = state != NOTICE_MIDWAY && copy->is_readable ? round->publication : NULL;
    copy->is_listed = true;
    round->posts = arena_extend(&echo->scratch, round->posts, round->post_count, sizeof post);
    round->posts[round->post_count++] = post;
    return true;
}

/* A table's rows can change under the same notice: its position omits what other shards send it. */
static bool is_unchanged(const struct echo *echo, enum notice_source source)
{
    return source == NOTICES_OF_VIEWS &&
           slice_equal(buffer_slice(&echo->record), buffer_slice(&echo->boards[source]));
}

static bool refresh_board(struct echo *echo, enum notice_source source, struct error *err)
{
    struct buffer *board = &echo->boards[source];
    bool is_well = read_record(echo, notice_board_kind, source, err);

    if (!is_well || is_unchanged(echo, source)) {
        return is_well;
    }
    buffer_set(board, buffer_slice(&echo->record));
    struct round round = {.source = source, .rest.rest = buffer_slice(board)};

    read_feeds(echo, &round);
    round.publication = publication_create(round.feeds, round.feed_count);
    round.publication->snapshot = store_snapshot_create(echo->store);
    while (is_well && round.rest.rest.length) {
        is_well = read_notice(echo, &round, err);
    }
    board_post(echo->board, round.posts, round.post_count);
    remove_unlisted(echo, source);
    publication_release(round.publication);
    arena_reset(&echo->scratch);
    return is_well;
}

bool echo_refresh(struct echo *echo, struct error *err)
{
    return refresh_board(echo, NOTICES_OF_VIEWS, err) &&
           refresh_board(echo, NOTICES_OF_TABLES, err);
}
