#include "cluster/node.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "cluster/assignment.h"
#include "log/membership.h"

enum {
    TICK_MS = 100,
    LONE_TICK_MS = 2000, /* Any other node's first report wakes it. */
    RESEND_MS = 1000,    /* Of an assignment that has not come back. */
};

static const char report_prefix[] = "node/";
static const char work_prefix[] = "work/";
static const char assignment_key[] = "assignment";

struct node {
    struct node_spec spec;
    struct arena arena;
    const char *session;
    const char *report_key;
    const char *work_key;
    struct membership *membership;
    pthread_t thread;
    _Atomic bool is_closing;
    struct trail trails[MOST_BAYS];
    _Atomic uint64_t busy_slots;
    _Atomic uint64_t ready_slots;
    _Atomic bool must_report;

    /* The thread's own. */
    struct arena scratch;
    bool has_joined;
    int64_t reported_ms;
    json_t *sent_assignment;
    int64_t assigned_ms;
    json_t *reports;
    json_t *assignment;

    pthread_mutex_t lock; /* It guards the rest. */
    pthread_cond_t changed;
    struct arena census_arena;
    struct census census;
    json_t *works; /* By address. */
    enum duty duty;
    struct slot_duties slots;
    void (*wake)(void *context);
    void *wake_context;
    bool has_ended;
    struct error end;
};

struct census node_census(struct node *node, struct arena *arena)
{
    pthread_mutex_lock(&node->lock);
    struct census census = census_copy(&node->census, arena);

    pthread_mutex_unlock(&node->lock);
    return census;
}

/* Commands */

static size_t send_json(struct node *node, const char *key, json_t *value)
{
    struct buffer text = {0};

    json_append(value, &text);
    membership_send(node->membership, key, buffer_slice(&text));
    size_t size = text.length;

    buffer_free(&text);
    return size;
}

static bool check_cluster(const struct node *node, struct error *err)
{
    json_int_t format = json_integer_value(json_object_get(node->assignment, "format"));
    size_t slot_count = json_array_size(json_object_get(node->assignment, "slots"));

    if (!node->assignment || (format == CLUSTER_FORMAT && slot_count == node->spec.slot_count)) {
        return true;
    }
    error_set(err, ERROR_CONFIG, "this node cannot join its cluster");
    if (format != CLUSTER_FORMAT) {
        error_cause(err, "The cluster has format %lld, and this release has format %d.", format,
                    CLUSTER_FORMAT);
        error_hint(err, "Run the release that the other nodes do, or choose another group.id.");
    } else {
        error_cause(err, "The cluster has %zu slots, and this node's cluster.slots is %u.",
                    slot_count, node->spec.slot_count);
        error_hint(err, "Set cluster.slots to %zu, or choose another group.id.", slot_count);
    }
    return false;
}

/* Keeps the value under the address in its key, if the key has the prefix. */
static void file_by_address(json_t *all, const char *prefix, struct slice key, json_t *value)
{
    if (!slice_starts_with(key, slice_of(prefix))) {
        return;
    }
    struct slice address = slice_from(key, strlen(prefix));

    if (json_is_object(value)) {
        json_object_setn(all, address.data, address.length, value);
    } else {
        json_object_deln(all, address.data, address.length);
    }
}

static void take_command(struct node *node, const struct record *command)
{
    struct slice value = command->value;

    if (slice_equal(command->key, slice_of(node->work_key))) {
        return;
    }
    json_t *json = value.data ? json_loadb(value.data, value.length, 0, NULL) : NULL;

    if (slice_equal(command->key, slice_of(assignment_key))) {
        json_decref(node->assignment);
        node->assignment = json_incref(json);
    } else {
        json_object_set_new(json, "heard_ms", json_integer(clock_steady_ms()));
    }
    file_by_address(node->reports, report_prefix, command->key, json);
    pthread_mutex_lock(&node->lock);
    file_by_address(node->works, work_prefix, command->key, json);
    pthread_mutex_unlock(&node->lock);
    json_decref(json);
}

static void share_census(struct node *node)
{
    struct arena arena = {0};
    struct census census =
        census_read(node->reports, node->assignment, node->session, node->spec.slot_count, &arena);

    pthread_mutex_lock(&node->lock);
    arena_free(&node->census_arena);
    node->census_arena = arena;
    node->census = census;
    pthread_mutex_unlock(&node->lock);
}

/* STORE_FOUND if there were any. */
static enum store_result read_commands(struct node *node, struct error *err)
{
    struct record command;
    enum store_result result;
    bool has_any = false;

    while ((result = membership_next_command(node->membership, &command, err)) == STORE_FOUND) {
        take_command(node, &command);
        has_any = true;
    }
    if (has_any) {
        share_census(node);
    }
    return has_any && result != STORE_FAILED ? STORE_FOUND : result;
}

static json_t *list_stores(struct node *node)
{
    json_t *stores = json_object();

    for (uint32_t bay = 0; bay < MOST_BAYS; bay++) {
        if (node->trails[bay].standing) {
            struct stand stand = trail_stand(&node->trails[bay]);

            json_object_set_new(stores, arena_printf(&node->scratch, "%u", bay),
                                json_pack("[III]", (json_int_t)stand.offset,
                                          (json_int_t)stand.confirmed_ms,
                                          (json_int_t)stand.tables_ms));
        }
    }
    return stores;
}

/* A node that is alone has nobody to tell, once it has seen its own report. */
static void report(struct node *node, const struct census *census)
{
    bool is_due = clock_steady_ms() >= node->reported_ms + CLUSTER_REPORT_MS &&
                  !(census->self && census->count == 1);

    if (!atomic_exchange(&node->must_report, false) && !is_due) {
        return;
    }
    json_t *json =
        json_pack("{si ss ss sI sI so}", "format", CLUSTER_FORMAT, "session", node->session,
                  "connect", node->spec.connect_address, "busy", (json_int_t)node->busy_slots,
                  "ready", (json_int_t)node->ready_slots, "stores", list_stores(node));

    send_json(node, node->report_key, json);
    json_decref(json);
    node->reported_ms = clock_steady_ms();
}

static void forget(struct node *node, const char *address)
{
    const char *const prefixes[] = {report_prefix, work_prefix};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        membership_send(node->membership,
                        arena_printf(&node->scratch, "%s%s", prefixes[i], address),
                        (struct slice){0});
    }
}

static void lead(struct node *node, const struct census *census, json_t *present)
{
    json_t *wanted = assignment_choose(census, present, node->spec.standby_count);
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
        if (!member->is_assigned && member_is_gone(member, present)) {
            forget(node, member->address);
        }
    }
}

/* Its own state */

static void follow_owners(struct node *node, const struct census *census)
{
    for (uint32_t bay = 0; bay < census_bay_count(census->slot_count); bay++) {
        const struct member *owner = census_owner(census, bay_slot(bay, census->slot_count));

        if (owner && !owner->is_self && node->trails[bay].standing) {
            trail_follow(&node->trails[bay], &owner->stands[bay]);
        }
    }
}

/* Taking over would fence the last owner anyway, but its tasks should first end in good order. */
static struct slot_duties choose_slots(const struct node *node, const struct census *census)
{
    const struct member *self = census->self;
    uint64_t taken = 0;

    for (size_t i = 0; i < census->count; i++) {
        const struct member *member = &census->members[i];

        taken |= member->is_self || member->is_silent ? 0 : member->busy;
    }
    uint64_t owned = self->owned & (node->slots.owned | ~taken);

    return (struct slot_duties){owned,
                                (self->owned & ~owned) | self->standing_by | self->inherited};
}

static void set_duties(struct node *node, const struct census *census, bool has_news)
{
    enum duty duty = census->self ? member_duty(census->self, HOME_SLOT) : node->duty;
    struct error fenced;

    if (duty == DUTY_OWNER && !log_check_in_charge(node->spec.log, &fenced)) {
        duty = DUTY_NONE;
    }
    pthread_mutex_lock(&node->lock);
    if (node->duty != duty) {
        node->duty = duty;
        pthread_cond_broadcast(&node->changed);
    }
    if (census->self) {
        node->slots = choose_slots(node, census);
    }
    if (has_news && node->wake) {
        node->wake(node->wake_context);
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
    enum store_result commands = read_commands(node, err);

    if (commands == STORE_FAILED) {
        return false;
    }
    arena_reset(&node->scratch);
    struct census census = node->census;
    const struct member *self = census.self;

    if ((self || node->has_joined) && !check_cluster(node, err)) {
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
    follow_owners(node, &census);
    set_duties(node, &census, commands == STORE_FOUND);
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
    node->work_key = arena_printf(&node->arena, "%s%s", work_prefix, spec->address);
    node->membership = membership;
    node->trails[HOME_BAY].standing = log_standing(spec->log);
    node->census.slot_count = spec->slot_count;
    node->works = json_object();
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
    if (node->census.self) {
        forget(node, node->spec.address);
    }
    membership_close(node->membership);
    json_decref(node->reports);
    json_decref(node->works);
    arena_free(&node->census_arena);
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

const char *node_session(const struct node *node)
{
    return node->session;
}

struct trail *node_trail(struct node *node, uint32_t bay)
{
    return &node->trails[bay];
}

void node_watch(struct node *node, void (*wake)(void *context), void *context)
{
    pthread_mutex_lock(&node->lock);
    node->wake = wake;
    node->wake_context = context;
    pthread_mutex_unlock(&node->lock);
}

struct slot_duties node_slots(struct node *node)
{
    pthread_mutex_lock(&node->lock);
    struct slot_duties slots = node->slots;

    pthread_mutex_unlock(&node->lock);
    return slots;
}

void node_note_work(struct node *node, struct slot_work work)
{
    if (node->busy_slots != work.busy || node->ready_slots != work.ready) {
        node->busy_slots = work.busy;
        node->ready_slots = work.ready;
        node->must_report = true;
        membership_wake(node->membership);
    }
}

size_t node_send_work(struct node *node, json_t *work)
{
    json_t *marked = json_pack("{si ss}", "format", CLUSTER_FORMAT, "session", node->session);

    json_object_update(marked, work);
    size_t size = send_json(node, node->work_key, marked);

    json_decref(marked);
    return size;
}

json_t *node_works(struct node *node)
{
    json_t *works = json_object();
    const char *address;
    json_t *work;

    pthread_mutex_lock(&node->lock);
    json_object_foreach (node->works, address, work) {
        json_object_set(works, json_string_value(json_object_get(work, "session")), work);
    }
    pthread_mutex_unlock(&node->lock);
    return works;
}
