#include "cluster/node.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "log/membership.h"

enum {
    TICK_MS = 100,
    LONE_TICK_MS = 2000, /* Any other node's first report wakes it. */
    RESEND_MS = 1000,    /* Of an assignment that has not come back. */
};

static const char report_prefix[] = "node/";
static const char assignment_key[] = "assignment";

struct node {
    struct node_spec spec;
    struct arena arena;
    const char *session;
    const char *report_key;
    struct membership *membership;
    pthread_t thread;
    _Atomic bool is_closing;
    _Atomic int64_t confirmed_ms;
    _Atomic int64_t tables_ms;
    _Atomic int64_t offset_lag;

    /* The thread's own. */
    struct arena scratch;
    bool has_joined;
    int64_t reported_ms;
    json_t *sent_assignment;
    int64_t assigned_ms;
    struct member awaited; /* The owner's earliest report that this node has not caught up with. */

    pthread_mutex_t lock; /* It guards the rest, which only the thread changes. */
    pthread_cond_t changed;
    json_t *reports;
    json_t *assignment;
    enum duty duty;
    bool has_ended;
    struct error end;
};

struct census node_census(struct node *node, struct arena *arena)
{
    pthread_mutex_lock(&node->lock);
    struct census census = census_read(node->reports, node->assignment, node->session, arena);

    pthread_mutex_unlock(&node->lock);
    return census;
}

/* Commands */

static void send_json(struct node *node, const char *key, json_t *value)
{
    struct buffer text = {0};

    json_append(value, &text);
    membership_send(node->membership, key, buffer_slice(&text));
    buffer_free(&text);
}

static bool check_format(json_t *assignment, struct error *err)
{
    json_int_t format = json_integer_value(json_object_get(assignment, "format"));

    if (!assignment || format == CLUSTER_FORMAT) {
        return true;
    }
    error_set(err, ERROR_CONFIG, "this node cannot join its cluster");
    error_cause(err, "The cluster has format %lld, and this release has format %d.", format,
                CLUSTER_FORMAT);
    error_hint(err, "Run the release that the other nodes do, or choose another group.id.");
    return false;
}

static void take_command(struct node *node, const struct record *command)
{
    struct slice value = command->value;
    json_t *json = value.data ? json_loadb(value.data, value.length, 0, NULL) : NULL;
    bool is_report = slice_starts_with(command->key, slice_of(report_prefix));
    struct slice address = slice_from(command->key, is_report ? strlen(report_prefix) : 0);

    pthread_mutex_lock(&node->lock);
    if (slice_equal(command->key, slice_of(assignment_key))) {
        json_decref(node->assignment);
        node->assignment = json_incref(json);
    } else if (is_report && json_is_object(json)) {
        json_object_set_new(json, "heard_ms", json_integer(clock_steady_ms()));
        json_object_setn(node->reports, address.data, address.length, json);
    } else if (is_report) {
        json_object_deln(node->reports, address.data, address.length);
    }
    json_decref(json);
    pthread_mutex_unlock(&node->lock);
}

static bool read_commands(struct node *node, struct error *err)
{
    struct record command;
    enum store_result result;

    while ((result = membership_next_command(node->membership, &command, err)) == STORE_FOUND) {
        take_command(node, &command);
    }
    return result != STORE_FAILED;
}

/* A node that is alone has nobody to tell, once it has seen its own report. */
static void report(struct node *node, const struct census *census)
{
    const struct log_standing *standing = log_standing(node->spec.log);
    int64_t confirmed_ms = standing->confirmed_ms ? standing->confirmed_ms : node->confirmed_ms;
    int64_t tables_ms =
        standing->tables_ms; /* Both are read before the offset that they hold at. */

    if ((census->self && census->count == 1) ||
        clock_steady_ms() < node->reported_ms + CLUSTER_REPORT_MS) {
        return;
    }
    json_t *json =
        json_pack("{si ss ss sI sI sI}", "format", CLUSTER_FORMAT, "session", node->session,
                  "connect", node->spec.connect_address, "offset", (json_int_t)standing->offset,
                  "confirmed_ms", (json_int_t)confirmed_ms, "tables_ms", (json_int_t)tables_ms);

    send_json(node, node->report_key, json);
    json_decref(json);
    node->reported_ms = clock_steady_ms();
}

static void lead(struct node *node, const struct census *census, json_t *present)
{
    json_t *wanted = census_assign(census, present, node->spec.standby_count);
    bool is_on_its_way = json_equal(wanted, node->sent_assignment) &&
                         clock_steady_ms() < node->assigned_ms + RESEND_MS;

    if (json_equal(wanted, node->assignment) || is_on_its_way) {
        json_decref(wanted);
    } else {
        send_json(node, assignment_key, wanted);
        json_decref(node->sent_assignment);
        node->sent_assignment = wanted;
        node->assigned_ms = clock_steady_ms();
    }
    for (const struct member *member = census->members; member < census->members + census->count;
         member++) {
        if (member->duty == DUTY_UNKNOWN && member_is_gone(member, present)) {
            membership_send(node->membership,
                            arena_printf(&node->scratch, "%s%s", report_prefix, member->address),
                            (struct slice){0});
        }
    }
}

/* Its own state */

static void adopt_times(struct node *node, const struct member *owner)
{
    if (owner->confirmed_ms > node->confirmed_ms) {
        node->confirmed_ms = owner->confirmed_ms;
    }
    if (owner->tables_ms > node->tables_ms) {
        node->tables_ms = owner->tables_ms;
    }
}

/* A node that takes over moves its store on, while its standby's last answers are still served. */
static void follow_owner(struct node *node, const struct member *owner)
{
    const struct log_standing *standing = log_standing(node->spec.log);
    int64_t offset = standing->offset;

    if (owner->is_self || standing->confirmed_ms) {
        return;
    }
    if (offset >= node->awaited.offset) {
        adopt_times(node, &node->awaited);
        node->awaited = (struct member){.offset = owner->offset,
                                        .confirmed_ms = owner->confirmed_ms,
                                        .tables_ms = owner->tables_ms};
    }
    if (offset >= owner->offset) {
        adopt_times(node, owner);
    }
    node->offset_lag = owner->offset > offset ? owner->offset - offset : 0;
}

static void set_duty(struct node *node, enum duty duty)
{
    struct error fenced;

    if (duty == DUTY_OWNER && !log_check_in_charge(node->spec.log, &fenced)) {
        duty = DUTY_NONE;
    }
    pthread_mutex_lock(&node->lock);
    if (node->duty != duty) {
        node->duty = duty;
        pthread_cond_broadcast(&node->changed);
    }
    pthread_mutex_unlock(&node->lock);
}

static void end(struct node *node, const struct error *err)
{
    pthread_mutex_lock(&node->lock);
    if (!node->has_ended) {
        node->has_ended = true;
        node->end = *err;
    }
    pthread_cond_broadcast(&node->changed);
    pthread_mutex_unlock(&node->lock);
}

/* It joins the group when its own report has come back, and with it every earlier command. */
static bool tick(struct node *node, struct error *err)
{
    if (!read_commands(node, err)) {
        return false;
    }
    arena_reset(&node->scratch);
    struct census census = node_census(node, &node->scratch);
    const struct member *self = census.self;

    if ((self || node->has_joined) && !check_format(node->assignment, err)) {
        return false;
    }
    if (self && !node->has_joined && !membership_join(node->membership, err)) {
        return false;
    }
    node->has_joined |= self != NULL;
    report(node, &census);
    json_t *present = self ? membership_led(node->membership) : NULL;

    if (present) {
        lead(node, &census, present);
    }
    if (census.owner) {
        follow_owner(node, census.owner);
    }
    set_duty(node, self ? self->duty : node->duty);
    bool is_alone = census.count == 1 && node->duty == DUTY_OWNER;

    return membership_wait(node->membership, is_alone ? LONE_TICK_MS : TICK_MS, err);
}

static void *run_thread(void *argument)
{
    struct node *node = argument;
    struct error err;

    while (!node->is_closing) {
        if (!tick(node, &err)) {
            end(node, &err);
            break;
        }
    }
    return NULL;
}

struct node *node_open(const struct node_spec *spec, struct error *err)
{
    struct membership *membership =
        membership_open(spec->log, spec->address, spec->is_stopping, err);
    uint64_t random;

    if (!membership) {
        return NULL;
    }
    struct node *node = memory_alloc(1, sizeof *node);

    arc4random_buf(&random, sizeof random);
    node->spec = *spec;
    node->session = arena_printf(&node->arena, "%016" PRIx64, random);
    node->report_key = arena_printf(&node->arena, "%s%s", report_prefix, spec->address);
    node->membership = membership;
    node->reports = json_object();
    pthread_mutex_init(&node->lock, NULL);
    pthread_cond_init(&node->changed, NULL);
    thread_start(&node->thread, "node", run_thread, node);
    return node;
}

void node_close(struct node *node)
{
    node->is_closing = true;
    membership_wake(node->membership);
    pthread_join(node->thread, NULL);
    if (node_census(node, &node->scratch).self) {
        membership_send(node->membership, node->report_key, (struct slice){0});
    }
    membership_close(node->membership);
    json_decref(node->reports);
    json_decref(node->assignment);
    json_decref(node->sent_assignment);
    arena_free(&node->scratch);
    arena_free(&node->arena);
    free(node);
}

bool node_await_duty(struct node *node, enum duty *duty, struct error *err)
{
    pthread_mutex_lock(&node->lock);
    while (!node->has_ended && node->duty == *duty) {
        pthread_cond_wait(&node->changed, &node->lock);
    }
    bool goes_on = !node->has_ended;

    *duty = node->duty;
    if (!goes_on) {
        *err = node->end;
    }
    pthread_mutex_unlock(&node->lock);
    return goes_on;
}

void node_interrupt(struct node *node)
{
    struct error err;

    error_set(&err, ERROR_UNAVAILABLE, "the server is stopping");
    end(node, &err);
}

const _Atomic int64_t *node_confirmed_ms(struct node *node)
{
    return &node->confirmed_ms;
}

const _Atomic int64_t *node_tables_ms(struct node *node)
{
    return &node->tables_ms;
}

const _Atomic int64_t *node_offset_lag(struct node *node)
{
    return &node->offset_lag;
}
