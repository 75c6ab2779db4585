#include "cluster/steward.h"

#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "cluster/bulletin.h"
#include "cluster/standby.h"

enum {
    CHANGING_MS = 10,
    TASKS_MS = 250, /* A task does not say when its status changes. */
    RETRY_MS = 250,
    IDLE_MS = 10000,
    LEAST_SENDING_MS = 25,
    SENT_BYTES_PER_MS = 1000,
    RESEND_MS = 2000,
    CATCHING_UP_MS = 500,
    AWAITING_MS = 10000,
};

struct steward {
    struct steward_spec spec;
    struct bulletin *bulletin;
    struct survey *survey;
    struct crew *crew;
    struct cluster_link link;
    struct bay *_Atomic bays[MOST_BAYS];
    pthread_t thread;
    _Atomic bool has_company;

    /* The thread's own. */
    struct arena scratch;
    struct roll *roll;
    json_t *imported; /* The others' work, by session. */
    json_t *sent;
    int64_t sent_ms;
    int64_t quiet_until_ms;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t woken;
    pthread_cond_t turned;
    bool is_woken;
    bool is_closing;
    int64_t read_position;  /* The roll and the crew are as the bulletin was here. */
    int64_t acted_position; /* So are the bays. */
};

static void wake(void *context)
{
    struct steward *steward = context;

    pthread_mutex_lock(&steward->lock);
    steward->is_woken = true;
    pthread_cond_signal(&steward->woken);
    pthread_mutex_unlock(&steward->lock);
}

static void wake_for_notes(void *context)
{
    if (((struct steward *)context)->has_company) {
        wake(context);
    }
}

/* A turn */

static void read_objects(struct steward *steward)
{
    json_t *objects = bulletin_list(steward->bulletin, BULLETIN_OBJECTS);
    json_t *last = bulletin_list(steward->bulletin, BULLETIN_LAST_ID);
    uint32_t last_id = (uint32_t)json_integer_value(json_object_get(last, ""));

    roll_release(steward->roll);
    steward->roll = steward->spec.read_objects(steward->spec.context, objects, last_id);
    survey_set_roll(steward->survey, steward->roll);
    json_decref(objects);
    json_decref(last);
}

/* One whose queries have all been dropped goes on until it has removed their state. */
static enum duty choose_duty(struct steward *steward, uint32_t number, struct slot_duties duties)
{
    uint64_t bit = slot_bit(bay_slot(number, steward->link.slot_count));
    struct bay *bay = steward->bays[number];

    if (!roll_uses_bay(steward->roll, number) &&
        !(bay && bay_state(bay, steward->roll).is_behind)) {
        return DUTY_NONE;
    }
    return duties.owned & bit ? DUTY_OWNER : duties.standing_by & bit ? DUTY_STANDBY : DUTY_NONE;
}

/* Returns whether they all run the latest roll. */
static bool direct_bays(struct steward *steward, struct slot_duties duties, struct slot_work *work)
{
    uint32_t count = census_bay_count(steward->link.slot_count);
    size_t memory_bytes = steward->spec.bays.streams.memory_bytes;
    enum duty chosen[MOST_BAYS];
    size_t owned_count = 0;
    bool have_acted = true;

    for (uint32_t i = 1; i < count; i++) {
        chosen[i] = choose_duty(steward, i, duties);
        owned_count += chosen[i] == DUTY_OWNER;
        if (chosen[i] != DUTY_NONE && !steward->bays[i]) {
            steward->bays[i] =
                bay_create(&steward->spec.bays, i, node_trail(steward->spec.node, i));
        }
    }
    for (uint32_t i = 1; i < count; i++) {
        uint64_t bit = slot_bit(bay_slot(i, steward->link.slot_count));

        if (steward->bays[i]) {
            bay_set_duty(steward->bays[i], chosen[i],
                         streams_spread_memory(memory_bytes, owned_count ? owned_count : 1));
            struct bay_state state = bay_state(steward->bays[i], steward->roll);

            work->busy |= state.is_busy || chosen[i] == DUTY_OWNER ? bit : 0;
            work->ready &= chosen[i] == DUTY_STANDBY && !state.is_ready ? ~bit : UINT64_MAX;
            have_acted &= !state.is_behind;
        }
    }
    return have_acted;
}

static void import_work(struct steward *steward, const struct census *census)
{
    json_t *works = node_works(steward->spec.node);
    bool is_owned[MOST_BAYS] = {0};

    for (const struct member *member = census->members; member < census->members + census->count;
         member++) {
        json_t *work = json_object_get(works, member->session);

        if (!work || work == json_object_get(steward->imported, member->session)) {
            continue;
        }
        for (uint32_t bay = 0; bay < census_bay_count(census->slot_count); bay++) {
            is_owned[bay] = member->owned & slot_bit(bay_slot(bay, census->slot_count));
        }
        survey_import(steward->survey, json_object_get(work, "notes"), is_owned);
    }
    json_decref(steward->imported);
    steward->imported = works;
}

/* Returns when to look again. */
static int64_t send_work(struct steward *steward)
{
    int64_t now_ms = clock_steady_ms();

    if (now_ms < steward->quiet_until_ms) {
        return steward->quiet_until_ms;
    }
    json_t *work =
        json_pack("{so so sI}", "notes", survey_export(steward->survey), "tasks",
                  crew_report(steward->crew, NULL), "acted", (json_int_t)steward->acted_position);

    if (now_ms >= steward->sent_ms + RESEND_MS || !json_equal(work, steward->sent)) {
        size_t size = node_send_work(steward->spec.node, work);

        json_decref(steward->sent);
        steward->sent = json_incref(work);
        steward->sent_ms = now_ms;
        steward->quiet_until_ms = now_ms + LEAST_SENDING_MS + (int64_t)size / SENT_BYTES_PER_MS;
    }
    json_decref(work);
    return steward->sent_ms + RESEND_MS;
}

static void note_positions(struct steward *steward, int64_t position, bool has_acted)
{
    pthread_mutex_lock(&steward->lock);
    steward->read_position = position;
    steward->acted_position = has_acted ? position : steward->acted_position;
    pthread_cond_broadcast(&steward->turned);
    pthread_mutex_unlock(&steward->lock);
}

/* Returns when the next is due. */
static int64_t take_turn(struct steward *steward)
{
    struct bulletin_news news = bulletin_read(steward->bulletin);
    struct node *node = steward->spec.node;

    if (news.has_new_objects) {
        read_objects(steward);
    }
    if (!steward->roll) {
        return clock_steady_ms() + RETRY_MS;
    }
    arena_reset(&steward->scratch);
    struct census census = node_census(node, &steward->scratch);
    struct slot_duties duties = node_slots(node);
    struct crew_state crew = crew_update(steward->crew, duties.owned);
    uint64_t cold_home =
        standby_is_ready(steward->spec.home_standby) ? 0 : duties.standing_by & slot_bit(HOME_SLOT);
    struct slot_work work = {.busy = crew.busy_slots, .ready = duties.standing_by & ~cold_home};
    bool has_acted = direct_bays(steward, duties, &work);

    steward->has_company = census.count > 1;
    node_note_work(node, work);
    import_work(steward, &census);
    note_positions(steward, news.position, has_acted);
    int64_t wait_ms = crew.is_changing                          ? CHANGING_MS
                      : news.has_failed || cold_home            ? RETRY_MS
                      : crew.busy_slots && steward->has_company ? TASKS_MS
                                                                : IDLE_MS;
    int64_t due_ms = clock_steady_ms() + wait_ms;
    int64_t sending_ms = steward->has_company ? send_work(steward) : INT64_MAX;

    return sending_ms < due_ms ? sending_ms : due_ms;
}

static bool await_turn(struct steward *steward, int64_t due_ms)
{
    pthread_mutex_lock(&steward->lock);
    if (!steward->is_woken && !steward->is_closing) {
        clock_wait_until(&steward->woken, &steward->lock, due_ms);
    }
    bool goes_on = !steward->is_closing;

    steward->is_woken = false;
    pthread_mutex_unlock(&steward->lock);
    return goes_on;
}

static void *run_thread(void *argument)
{
    struct steward *steward = argument;

    while (await_turn(steward, take_turn(steward))) {
    }
    crew_update(steward->crew, 0);
    for (size_t i = 0; i < MOST_BAYS; i++) {
        if (steward->bays[i]) {
            bay_interrupt(steward->bays[i]);
        }
    }
    return NULL;
}

/* The link */

static json_t *list_entries(void *steward, const char *prefix)
{
    return bulletin_list(((struct steward *)steward)->bulletin, prefix);
}

/* A new array of the work of the other nodes that are still heard from. */
static json_t *list_live_work(struct steward *steward)
{
    struct arena arena = {0};
    struct census census = node_census(steward->spec.node, &arena);
    json_t *works = node_works(steward->spec.node);
    json_t *list = json_array();

    for (size_t i = 0; i < census.count; i++) {
        if (!census.members[i].is_silent) {
            json_array_append(list, json_object_get(works, census.members[i].session));
        }
    }
    json_decref(works);
    arena_free(&arena);
    return list;
}

static json_t *find_report(void *context, const char *token)
{
    struct steward *steward = context;
    json_t *own = crew_report(steward->crew, token);
    json_t *report = json_object_get(own, token);
    json_t *works = report ? NULL : list_live_work(steward);

    for (size_t i = 0; !report && i < json_array_size(works); i++) {
        report = json_object_get(json_object_get(json_array_get(works, i), "tasks"), token);
    }
    json_incref(report);
    json_decref(works);
    json_decref(own);
    return report;
}

static bool have_others_acted(struct steward *steward, int64_t position)
{
    json_t *works = list_live_work(steward);
    bool have_acted = true;

    for (size_t i = 0; i < json_array_size(works); i++) {
        have_acted &=
            json_integer_value(json_object_get(json_array_get(works, i), "acted")) >= position;
    }
    json_decref(works);
    return have_acted;
}

static bool await_position(struct steward *steward, int64_t position, bool awaits_all,
                           int64_t deadline_ms)
{
    const int64_t *reached = awaits_all ? &steward->acted_position : &steward->read_position;

    for (;;) {
        bool are_others_ready = !awaits_all || have_others_acted(steward, position);
        int64_t look_ms = clock_steady_ms() + (are_others_ready ? RETRY_MS : CHANGING_MS);

        pthread_mutex_lock(&steward->lock);
        bool is_reached = are_others_ready && *reached >= position;
        bool is_over = is_reached || steward->is_closing || clock_steady_ms() >= deadline_ms;

        if (!is_over) {
            clock_wait_until(&steward->turned, &steward->lock, look_ms);
        }
        pthread_mutex_unlock(&steward->lock);
        if (is_over) {
            return is_reached;
        }
    }
}

static void await_nodes(void *context, bool awaits_all)
{
    struct steward *steward = context;
    struct error unused;
    int64_t end;

    if (bulletin_find_end(steward->bulletin, &end, &unused)) {
        await_position(steward, end, awaits_all, clock_steady_ms() + AWAITING_MS);
    }
}

bool steward_catch_up(struct steward *steward, struct error *err)
{
    int64_t end;

    if (!bulletin_find_end(steward->bulletin, &end, err)) {
        return false;
    }
    error_set(err, ERROR_UNAVAILABLE, "this node has yet to read the cluster's catalog");
    return await_position(steward, end, false, clock_steady_ms() + CATCHING_UP_MS);
}

static bool catch_up(void *steward, struct error *err)
{
    return steward_catch_up(steward, err);
}

/* Life */

static bool open_bulletin(struct steward *steward, struct error *err)
{
    const struct bay_spec *bays = &steward->spec.bays;

    while (!(steward->bulletin = bulletin_open(bays->streams.log, wake, steward, err))) {
        if (err->code != ERROR_UNAVAILABLE || bays->is_stopping()) {
            return false;
        }
        poll(NULL, 0, RETRY_MS);
    }
    return true;
}

struct steward *steward_open(const struct steward_spec *spec, struct error *err)
{
    struct steward *steward = memory_alloc(1, sizeof *steward);
    struct bay_spec *bays = &steward->spec.bays;

    steward->spec = *spec;
    steward->read_position = -1;
    pthread_mutex_init(&steward->lock, NULL);
    pthread_cond_init(&steward->woken, NULL);
    pthread_cond_init(&steward->turned, NULL);
    if (!open_bulletin(steward, err)) {
        free(steward);
        return NULL;
    }
    steward->survey = survey_open(bays->streams.log, wake_for_notes, steward);
    bays->streams.survey = steward->survey;
    bays->context = steward;
    bays->catch_up = catch_up;
    bays->on_change = wake;
    steward->link =
        (struct cluster_link){.log = bays->streams.log,
                              .bulletin = bulletin_outlet(steward->bulletin),
                              .slot_count = bays->streams.slot_count,
                              .removal_count = bulletin_removal_count(steward->bulletin),
                              .context = steward,
                              .list = list_entries,
                              .await = await_nodes,
                              .find_report = find_report};
    steward->crew = crew_open(spec->worker_config, &steward->link);
    node_watch(spec->node, wake, steward);
    thread_start(&steward->thread, "steward", run_thread, steward);
    return steward;
}

void steward_interrupt(struct steward *steward)
{
    pthread_mutex_lock(&steward->lock);
    steward->is_closing = true;
    pthread_cond_signal(&steward->woken);
    pthread_cond_broadcast(&steward->turned);
    pthread_mutex_unlock(&steward->lock);
}

bool steward_stop(struct steward *steward)
{
    steward_interrupt(steward);
    pthread_join(steward->thread, NULL);
    for (size_t i = 0; i < MOST_BAYS; i++) {
        if (steward->bays[i]) {
            bay_stop(steward->bays[i]);
        }
    }
    return crew_close(steward->crew);
}

void steward_close(struct steward *steward)
{
    for (size_t i = 0; i < MOST_BAYS; i++) {
        if (steward->bays[i]) {
            bay_destroy(steward->bays[i]);
        }
    }
    survey_close(steward->survey);
    bulletin_close(steward->bulletin);
    roll_release(steward->roll);
    json_decref(steward->imported);
    json_decref(steward->sent);
    arena_free(&steward->scratch);
    free(steward);
}

struct survey *steward_survey(struct steward *steward)
{
    return steward->survey;
}

const struct cluster_link *steward_link(struct steward *steward)
{
    return &steward->link;
}

struct bay *steward_bay(struct steward *steward, uint32_t number)
{
    return steward->bays[number];
}
