#include "api/cluster/status.h"

#include <microhttpd.h>

#include "api/cluster/shards.h"
#include "base/clock.h"
#include "cluster/steward.h"

enum {
    NAME_SEGMENT = 3
};

/* The census, and the bays that are in use. */
struct picture {
    struct census census;
    bool is_used[MOST_BAYS];
};

static struct census lone_census(const struct api *api, struct arena *arena)
{
    struct member *self = arena_alloc(arena, 1, sizeof *self);

    *self = (struct member){.address = api->ksql_settings->address,
                            .connect_address = api->worker_config->worker_id,
                            .is_assigned = true,
                            .owned = slot_bit(HOME_SLOT),
                            .stands = arena_alloc(arena, census_bay_count(1), sizeof *self->stands),
                            .is_self = true};
    self->stands[HOME_BAY].confirmed_ms = clock_wall_ms();
    return (struct census){self, 1, 1, self};
}

/* A node that is alone does not report, so its own figures are taken from its logs. */
static struct picture picture_of(struct http_request *request)
{
    const struct api *api = request->context;
    struct picture picture = {.is_used[HOME_BAY] = true};

    if (!api->node) {
        picture.census = lone_census(api, &request->arena);
        return picture;
    }
    struct roll *roll = survey_roll(steward_survey(api->steward));

    picture.census = node_census(api->node, &request->arena);
    for (uint32_t bay = 0; bay < census_bay_count(picture.census.slot_count); bay++) {
        const struct trail *trail = node_trail(api->node, bay);

        picture.is_used[bay] |= roll && roll_uses_bay(roll, bay);
        if (picture.census.self && trail->standing && trail->standing->confirmed_ms) {
            picture.census.self->stands[bay] = trail_stand(trail);
        }
    }
    roll_release(roll);
    return picture;
}

static bool has_copy(const struct picture *picture, const struct member *member, uint32_t bay)
{
    return picture->is_used[bay] &&
           member_duty(member, bay_slot(bay, picture->census.slot_count)) >= DUTY_STANDBY;
}

static int64_t offset_lag(const struct census *census, const struct member *member, uint32_t bay)
{
    const struct member *owner = census_owner(census, bay_slot(bay, census->slot_count));
    int64_t lag = owner ? owner->stands[bay].offset - member->stands[bay].offset : 0;

    return lag > 0 ? lag : 0;
}

static json_t *list_slots(uint64_t slots)
{
    json_t *list = json_array();

    for (uint32_t slot = 0; slot < MOST_SLOTS; slot++) {
        if (slots & slot_bit(slot)) {
            json_array_append_new(list, json_integer(slot));
        }
    }
    return list;
}

static json_t *describe_member(const struct picture *picture, const struct member *member)
{
    int64_t now_ms = clock_wall_ms();
    int64_t confirmed_ms = now_ms;
    json_int_t lag = 0;

    for (uint32_t bay = 0; bay < census_bay_count(picture->census.slot_count); bay++) {
        if (has_copy(picture, member, bay)) {
            int64_t own_ms = member->stands[bay].confirmed_ms;

            confirmed_ms = own_ms < confirmed_ms ? own_ms : confirmed_ms;
            lag += offset_lag(&picture->census, member, bay);
        }
    }
    return json_pack(
        "{ss ss sb sb so so sI so?}", "address", member->address, "connect_address",
        member->connect_address, "alive", !member->is_silent, "self", member->is_self, "owns",
        list_slots(member->owned), "stands_by", list_slots(member->standing_by | member->inherited),
        "offset_lag", lag, "lag_ms",
        confirmed_ms && member->is_assigned ? json_integer(now_ms - confirmed_ms) : NULL);
}

static json_t *describe_slot(const struct census *census, uint32_t slot)
{
    const struct member *owner = census_owner(census, slot);
    const char *heir = NULL;
    json_t *standbys = json_array();

    for (const struct member *member = census->members; member < census->members + census->count;
         member++) {
        if (member_duty(member, slot) == DUTY_STANDBY) {
            json_array_append_new(standbys, json_string(member->address));
        }
        heir = member->inherited & slot_bit(slot) ? member->address : heir;
    }
    return json_pack("{si ss? so ss*}", "slot", slot, "owner", owner ? owner->address : NULL,
                     "standbys", standbys, "moving_to", heir);
}

void cluster_describe(struct http_request *request)
{
    struct picture picture = picture_of(request);
    json_t *nodes = json_array();
    json_t *slots = json_array();

    for (size_t i = 0; i < picture.census.count; i++) {
        json_array_append_new(nodes, describe_member(&picture, &picture.census.members[i]));
    }
    for (uint32_t slot = 0; slot < picture.census.slot_count; slot++) {
        json_array_append_new(slots, describe_slot(&picture.census, slot));
    }
    http_answer(request, MHD_HTTP_OK, json_pack("{so so}", "nodes", nodes, "slots", slots));
}

static bool find_bay(struct http_request *request, uint32_t *bay, struct error *err)
{
    const struct api *api = request->context;
    struct spread_table table;
    struct reading reading;

    if (shards_find(api, request->segments[NAME_SEGMENT], &table)) {
        *bay = shards_find_bay(&table, request, NAME_SEGMENT, err);
        shards_release(&table);
        return *bay != HOME_BAY;
    }
    if (!board_read(api->board, request->segments[NAME_SEGMENT], &reading, err)) {
        return false;
    }
    reading_release(&reading);
    *bay = HOME_BAY;
    return true;
}

void cluster_locate(struct http_request *request)
{
    struct census census = picture_of(request).census;
    struct error err;
    uint32_t bay;

    if (find_bay(request, &bay, &err)) {
        http_answer(request, MHD_HTTP_OK, describe_slot(&census, bay_slot(bay, census.slot_count)));
    } else {
        http_fail(request, &err);
    }
}

/* ksqlDB's shape. Each kind of bay is a store, and its slots are that store's partitions. */

static void add_lag(const struct census *census, const struct member *member, uint32_t bay,
                    json_t *stores, struct arena *arena)
{
    const char *name = bay == HOME_BAY             ? "weir#home"
                       : bay <= census->slot_count ? "weir#disk"
                                                   : "weir#memory";
    json_int_t offset = member->stands[bay].offset;
    json_int_t lag = offset_lag(census, member, bay);

    if (!json_object_get(stores, name)) {
        json_object_set_new(stores, name, json_pack("{s{}}", "lagByPartition"));
    }
    json_t *store = json_object_get(stores, name);
    json_t *lags = json_object_get(store, "lagByPartition");

    json_object_set_new(lags, arena_printf(arena, "%u", bay_slot(bay, census->slot_count)),
                        json_pack("{sI sI sI}", "currentOffsetPosition", offset,
                                  "endOffsetPosition", offset + lag, "offsetLag", lag));
    json_object_set_new(store, "size", json_integer((json_int_t)json_object_size(lags)));
}

static json_t *list_partitions(const struct roll_query *query, const struct member *member,
                               uint32_t slot_count, enum duty duty)
{
    const struct placement *placement = &query->placement;
    json_t *list = json_array();

    for (size_t i = 0; i < json_array_size(placement->topics); i++) {
        for (int32_t partition = 0; partition < placement->partition_count; partition++) {
            uint32_t bay = placement->first_bay + (uint32_t)partition % placement->shard_count;

            if (member_duty(member, bay_slot(bay, slot_count)) == duty) {
                json_array_append_new(list, json_pack("{sO si}", "topic",
                                                      json_array_get(placement->topics, i),
                                                      "partition", partition));
            }
        }
    }
    return list;
}

static json_t *describe_share(const struct roll_query *query, const struct member *member,
                              uint32_t slot_count)
{
    json_t *active = list_partitions(query, member, slot_count, DUTY_OWNER);
    json_t *standby = list_partitions(query, member, slot_count, DUTY_STANDBY);

    return json_pack("{s[s*] so s[s*] so}", "activeStores",
                     json_array_size(active) ? query->table : NULL, "activePartitions", active,
                     "standByStores", json_array_size(standby) ? query->table : NULL,
                     "standByPartitions", standby);
}

static json_t *describe_host(const struct picture *picture, const struct roll *roll,
                             const struct member *member, struct arena *arena)
{
    const struct census *census = &picture->census;
    int64_t since_ms = member->is_self ? 0 : clock_steady_ms() - member->heard_ms;
    json_int_t heard_ms = clock_wall_ms() - since_ms;
    json_t *stores = json_object();
    json_t *queries = json_object();

    for (uint32_t bay = 0; census->count > 1 && bay < census_bay_count(census->slot_count); bay++) {
        if (has_copy(picture, member, bay)) {
            add_lag(census, member, bay, stores, arena);
        }
    }
    for (size_t i = 0; roll && i < roll->count; i++) {
        json_object_set_new(queries,
                            json_string_value(json_object_get(roll->queries[i].record, "name")),
                            describe_share(&roll->queries[i], member, census->slot_count));
    }
    return json_pack("{sb sI so s{so sI}}", "hostAlive", !member->is_silent, "lastStatusUpdateMs",
                     heard_ms, "activeStandbyPerQuery", queries, "hostStoreLags", "stateStoreLags",
                     stores, "updateTimeMs", heard_ms);
}

void cluster_describe_for_ksql(struct http_request *request)
{
    const struct api *api = request->context;
    struct picture picture = picture_of(request);
    struct roll *roll = api->steward ? survey_roll(steward_survey(api->steward)) : NULL;
    json_t *hosts = json_object();

    for (size_t i = 0; i < picture.census.count; i++) {
        const struct member *member = &picture.census.members[i];

        json_object_set_new(hosts, member->address,
                            describe_host(&picture, roll, member, &request->arena));
    }
    roll_release(roll);
    http_answer(request, MHD_HTTP_OK, json_pack("{so}", "clusterStatus", hosts));
}
