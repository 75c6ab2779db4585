#include "log/kafka/changelog.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/thread.h"
#include "log/kafka/cluster.h"
#include "log/kafka/restore.h"
#include "log/kafka/transactor.h"

enum {
    WATCH_INTERVAL_MS = 500,
};

struct commit {
    const struct outbox_entry *records;
    struct store_batch *batch;
    struct commit *next;
    bool is_done;
    bool is_written;
};

struct changelog {
    struct log *log;
    struct arena arena;
    const char *group;
    struct changelog_topic topic;
    const char *session; /* Random: it tells this process's records from a successor's. */

    /* Only the thread that leads a transaction uses these. */
    struct transactor *transactor;
    struct shipper shipper;
    struct checkpoint checkpoint;
    struct commit *shipping;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct commit *waiting;
    bool has_leader;
    bool failed;
    struct error failure;

    pthread_t watcher;
    bool has_watcher;
    bool is_closing;
    pthread_cond_t closing;
};

bool changelog_check_group(const char *group, struct error *err)
{
    struct buffer topic = {0};

    buffer_printf(&topic, "%s" CHANGELOG_SUFFIX "-128", group); /* The longest of its names. */
    bool is_valid = topics_check_name(buffer_text(&topic), err);

    if (!is_valid) {
        error_context(err, "setting \"group.id\"");
    }
    buffer_free(&topic);
    return is_valid;
}

static bool fill_claim(void *context, struct error *err)
{
    struct changelog *changelog = context;
    struct buffer identity = {0};

    buffer_append_varint(&identity, CHANGELOG_FORMAT);
    buffer_append_varint(&identity, changelog->checkpoint.changelog_id);
    bool is_sent = (!changelog->topic.is_new ||
                    transactor_send(changelog->transactor, slice_of(ENTRY_IDENTITY),
                                    buffer_slice(&identity), err)) &&
                   transactor_send(changelog->transactor, slice_of(ENTRY_OWNER),
                                   slice_of(changelog->session), err);

    buffer_free(&identity);
    return is_sent;
}

struct succession {
    const char *session;
    bool has_successor;
};

static bool note_owner(void *context, const struct topic_record *found)
{
    struct succession *succession = context;

    if (slice_equal(found->record.key, slice_of(ENTRY_OWNER))) {
        succession->has_successor =
            !slice_equal(found->record.value, slice_of(succession->session));
    }
    return true;
}

static bool check_no_successor(void *context, struct error *err)
{
    struct changelog *changelog = context;
    struct succession succession = {.session = changelog->session};
    int64_t position = changelog->checkpoint.offset;

    return kafka_scan(changelog->log, changelog->topic.name, &position, 1, note_owner, &succession,
                      err) &&
           (!succession.has_successor || producer_refuse_fenced(changelog->group, err));
}

static bool note_commit(void *end, const struct topic_record *found)
{
    if (slice_equal(found->record.key, slice_of(ENTRY_COMMIT))) {
        *(int64_t *)end = (int64_t)found->record.offset + 1;
    }
    return true;
}

static bool find_last_commit(void *context, int64_t *end, struct error *err)
{
    struct changelog *changelog = context;
    int64_t position = changelog->checkpoint.offset;

    *end = 0;
    return !changelog->shipping ||
           kafka_scan(changelog->log, changelog->topic.name, &position, 1, note_commit, end, err);
}

static uint64_t random_id(void)
{
    uint64_t id;

    arc4random_buf(&id, sizeof id);
    return id | 1;
}

/* The claim comes before the replay, which may be long, so that a predecessor soon sees it. */
static bool take_over(struct changelog *changelog, struct wait *wait, struct error *err)
{
    int64_t claim_end;

    while (!changelog_topic_create(changelog->log, &changelog->topic, err)) {
        if (!wait_goes_on(wait, err)) {
            return false;
        }
    }
    if (!checkpoint_read(changelog->log->store, &changelog->checkpoint, err) ||
        !transactor_start(changelog->transactor, wait, err)) {
        return false;
    }
    while (!changelog_topic_check(changelog->log, &changelog->topic, &changelog->checkpoint, err)) {
        if (!wait_goes_on(wait, err)) {
            return false;
        }
    }
    if (changelog->topic.is_new) {
        changelog->checkpoint.changelog_id = random_id();
    }
    changelog->shipper.seed = changelog->checkpoint.changelog_id;
    return transactor_run(changelog->transactor, fill_claim, changelog, wait, &claim_end, err) &&
           restore_store(&changelog->topic, &changelog->shipper, &changelog->checkpoint, wait, err);
}

/* At that time, this node was still the writer. Needs the lock, once the changelog is open. */
static void confirm(struct changelog *changelog, int64_t time_ms)
{
    struct log_standing *standing = &changelog->log->standing;

    standing->offset = changelog->checkpoint.offset;
    standing->confirmed_ms = time_ms > standing->confirmed_ms ? time_ms : standing->confirmed_ms;
}

/* Whether the topic has grown past this node's last commit and its marker. */
static bool has_other_writer(struct changelog *changelog)
{
    int64_t asked_ms = clock_wall_ms();
    struct offset_range range;
    struct error ignored;

    if (!topics_read_ranges(changelog->log, changelog->topic.name, &range, 1, &ignored)) {
        return false;
    }
    pthread_mutex_lock(&changelog->lock);
    bool has_grown = !changelog->has_leader && range.end > changelog->checkpoint.offset + 1;

    if (!changelog->has_leader && !has_grown) {
        confirm(changelog, asked_ms);
    }
    pthread_mutex_unlock(&changelog->lock);
    return has_grown;
}

static bool await_next_look(struct changelog *changelog)
{
    pthread_mutex_lock(&changelog->lock);
    if (!changelog->is_closing) {
        clock_wait_until(&changelog->closing, &changelog->lock,
                         clock_steady_ms() + WATCH_INTERVAL_MS);
    }
    bool goes_on = !changelog->is_closing && !changelog->log->is_interrupted;

    pthread_mutex_unlock(&changelog->lock);
    return goes_on;
}

/* Only a commit finds out that it is fenced, and a node that just runs tasks makes none. */
static void *watch_for_successor(void *argument)
{
    struct changelog *changelog = argument;
    struct store_batch *batch = store_batch_create(changelog->log->store);
    bool is_in_charge = true;
    struct error logged;

    while (is_in_charge && await_next_look(changelog)) {
        if (has_other_writer(changelog)) {
            store_batch_delete(batch, STORE_META, slice_of("nothing"));
            is_in_charge = changelog_commit(changelog, NULL, batch, &logged);
        }
    }
    store_batch_destroy(batch);
    return NULL;
}

struct changelog *changelog_open(struct log *log, const char *group, struct wait *wait,
                                 struct error *err)
{
    struct changelog *changelog = memory_alloc(1, sizeof *changelog);
    struct arena *arena = &changelog->arena;

    changelog->log = log;
    changelog->group = arena_string(arena, group);
    changelog->session = arena_printf(arena, "%016" PRIx64, random_id());
    changelog->shipper.store = log->store;
    /* A source task's id ends in a dash and a number, so this is none of theirs. */
    struct transactor_spec spec = {
        .topic = changelog->topic.name,
        .transactional_id = arena_printf(arena, "%s-weir-slot%u", group, cluster_of(log)->annex),
        .check_no_successor = check_no_successor,
        .find_last_commit = find_last_commit,
        .context = changelog};

    changelog->transactor = transactor_create(log, &spec);
    pthread_mutex_init(&changelog->lock, NULL);
    pthread_cond_init(&changelog->changed, NULL);
    int64_t begun_ms = clock_wall_ms();

    if (!take_over(changelog, wait, err)) {
        changelog_close(changelog);
        return NULL;
    }
    confirm(changelog, begun_ms);
    changelog->has_watcher = true;
    pthread_cond_init(&changelog->closing, NULL);
    thread_start(&changelog->watcher, "changelog", watch_for_successor, changelog);
    return changelog;
}

void changelog_close(struct changelog *changelog)
{
    if (changelog->has_watcher) {
        log_interrupt(changelog->log);
        pthread_mutex_lock(&changelog->lock);
        changelog->is_closing = true;
        pthread_cond_signal(&changelog->closing);
        pthread_mutex_unlock(&changelog->lock);
        pthread_join(changelog->watcher, NULL);
    }
    transactor_destroy(changelog->transactor);
    shipper_free(&changelog->shipper);
    arena_free(&changelog->arena);
    free(changelog);
}

static bool fill_commits(void *context, struct error *err)
{
    struct changelog *changelog = context;

    for (struct commit *commit = changelog->shipping; commit; commit = commit->next) {
        if (!transactor_send_records(changelog->transactor, commit->records, err) ||
            !shipper_send(&changelog->shipper, commit->batch, transactor_send,
                          changelog->transactor, err)) {
            return false;
        }
    }
    return transactor_send(changelog->transactor, slice_of(ENTRY_COMMIT), slice_of(""), err);
}

/* The checkpoint goes with the last batch, so a crash before that replays them all. */
static bool ship(struct changelog *changelog, struct error *err)
{
    struct wait wait = wait_begin(changelog->log, NULL);
    int64_t end;

    if (!transactor_run(changelog->transactor, fill_commits, changelog, &wait, &end, err)) {
        return false;
    }
    changelog->checkpoint.offset = end;
    changelog->checkpoint.as_of_ms = clock_wall_ms();
    for (struct commit *commit = changelog->shipping; commit; commit = commit->next) {
        if (!commit->next) {
            shipper_settle(&changelog->shipper, commit->batch);
            checkpoint_put(&changelog->checkpoint, commit->batch);
        }
        if (!store_write(changelog->log->store, commit->batch, err)) {
            return false;
        }
    }
    return true;
}

/* A batch that deletes a prefix needs the earlier ones in the store, so it starts a transaction. */
static struct commit *take_waiting(struct changelog *changelog)
{
    struct commit *first = changelog->waiting;
    struct commit *last = first;

    while (last->next && !store_batch_deletes_prefixes(last->next->batch)) {
        last = last->next;
    }
    changelog->waiting = last->next;
    last->next = NULL;
    return first;
}

static void fail_for_good(struct changelog *changelog, const struct error *err)
{
    struct error *failure = &changelog->failure;

    changelog->failed = true;
    *failure = *err;
    if (err->code == ERROR_CONFLICT) {
        changelog->log->is_replaced = true;
        changelog->failed = !log_check_in_charge(changelog->log, failure);
    }
    /* The outcome may be unknown, so nobody should take it for a failure that passes. */
    failure->code = ERROR_STORAGE;
    logger_report(changelog->log->is_interrupted ? LOGGER_WARNING : LOGGER_ERROR, failure);
}

/* It is called with the lock, and lets go of it while it works. */
static void lead(struct changelog *changelog)
{
    bool is_written = !changelog->failed;
    struct error err;

    changelog->shipping = take_waiting(changelog);
    if (is_written) {
        int64_t begun_ms = clock_wall_ms();

        changelog->has_leader = true;
        pthread_mutex_unlock(&changelog->lock);
        is_written = ship(changelog, &err);
        pthread_mutex_lock(&changelog->lock);
        changelog->has_leader = false;
        if (is_written) {
            confirm(changelog, begun_ms);
        } else {
            fail_for_good(changelog, &err);
        }
    }
    for (struct commit *commit = changelog->shipping; commit; commit = commit->next) {
        commit->is_done = true;
        commit->is_written = is_written;
    }
    changelog->shipping = NULL;
    pthread_cond_broadcast(&changelog->changed);
}

bool changelog_commit(struct changelog *changelog, const struct outbox_entry *records,
                      struct store_batch *state, struct error *err)
{
    struct commit commit = {.records = records, .batch = state};
    struct commit **link = &changelog->waiting;

    if (!records && store_batch_is_empty(state)) {
        return true;
    }
    pthread_mutex_lock(&changelog->lock);
    while (*link) {
        link = &(*link)->next;
    }
    *link = &commit;
    while (!commit.is_done) {
        if (changelog->has_leader) {
            pthread_cond_wait(&changelog->changed, &changelog->lock);
        } else {
            lead(changelog);
        }
    }
    if (!commit.is_written) {
        *err = changelog->failure;
        store_batch_clear(state);
    }
    pthread_mutex_unlock(&changelog->lock);
    return commit.is_written;
}
