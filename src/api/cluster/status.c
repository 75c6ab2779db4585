#include "api/cluster/status.h"

#include <microhttpd.h>

#include "api/api.h"
#include "base/clock.h"
#include "cluster/node.h"

enum {
    NAME_SEGMENT = 3
};

/* An owner that is alone does not report, so its own figures are taken from its log. */
static struct census census_of(struct http_request *request)
{
    const struct api *api = request->context;
    struct member *self = arena_alloc(&request->arena, 1, sizeof *self);
    struct census census = {self, 1, self, self};

    *self = (struct member){.address = api->ksql_settings->address,
                            .connect_address = api->worker_config->worker_id,
                            .duty = DUTY_OWNER,
                            .confirmed_ms = clock_wall_ms(),
                            .is_self = true};
    if (api->node) {
        census = node_census(api->node, &request->arena);
    }
    if (api->node && api->engine && census.owner && census.owner->is_self) {
        self = (struct member *)census.owner;
        self->offset = log_standing(api->log)->offset;
        self->confirmed_ms = log_standing(api->log)->confirmed_ms;
    }
    return census;
}

static int64_t offset_lag(const struct census *census, const struct member *member)
{
    return census->owner && census->owner->offset > member->offset
               ? census->owner->offset - member->offset
               : 0;
}

static json_t *describe_member(const struct census *census, const struct member *member)
{
    int64_t lag_ms = clock_wall_ms() - member->confirmed_ms;
    bool has_copy = member->duty >= DUTY_STANDBY;

    return json_pack(
        "{ss ss ss sb sb so? so? so?}", "address", member->address, "connect_address",
        member->connect_address, "role", duty_name(member->duty), "alive", !member->is_silent,
        "self", member->is_self, "offset", has_copy ? json_integer(member->offset) : NULL,
        "offset_lag", has_copy ? json_integer(offset_lag(census, member)) : NULL, "lag_ms",
        has_copy && member->confirmed_ms ? json_integer(lag_ms > 0 ? lag_ms : 0) : NULL);
}

static json_t *describe_slot(const struct census *census)
{
    json_t *standbys = json_array();

    for (size_t i = 0; i < census->count; i++) {
        if (census->members[i].duty == DUTY_STANDBY) {
            json_array_append_new(standbys, json_string(census->members[i].address));
        }
    }
    return json_pack("{si ss? so}", "slot", 0, "owner",
                     census->owner ? census->owner->address : NULL, "standbys", standbys);
}

void cluster_describe(struct http_request *request)
{
    struct census census = census_of(request);
    json_t *nodes = json_array();

    for (size_t i = 0; i < census.count; i++) {
        json_array_append_new(nodes, describe_member(&census, &census.members[i]));
    }
    http_answer(request, MHD_HTTP_OK,
                json_pack("{so s[o]}", "nodes", nodes, "slots", describe_slot(&census)));
}

/* One slot holds every key. */
void cluster_locate(struct http_request *request)
{
    const struct api *api = request->context;
    struct census census = census_of(request);
    struct reading reading;
    struct error err;

    if (!board_read(api->board, request->segments[NAME_SEGMENT], &reading, &err)) {
        http_fail(request, &err);
        return;
    }
    reading_release(&reading);
    http_answer(request, MHD_HTTP_OK, describe_slot(&census));
}

static json_t *describe_host(const struct census *census, const struct member *member)
{
    int64_t since_ms = member->is_self ? 0 : clock_steady_ms() - member->heard_ms;
    json_int_t heard_ms = clock_wall_ms() - since_ms;
    json_t *lags = json_object();

    if (member->duty >= DUTY_STANDBY && census->count > 1) {
        json_int_t lag = offset_lag(census, member);

        json_object_set_new(lags, "weir#changelog",
                            json_pack("{s{s{sI sI sI}} si}", "lagByPartition", "0",
                                      "currentOffsetPosition", (json_int_t)member->offset,
                                      "endOffsetPosition", member->offset + lag, "offsetLag", lag,
                                      "size", 1));
    }
    return json_pack("{sb sI s{} s{so sI}}", "hostAlive", !member->is_silent, "lastStatusUpdateMs",
                     heard_ms, "activeStandbyPerQuery", "hostStoreLags", "stateStoreLags", lags,
                     "updateTimeMs", heard_ms);
}

void cluster_describe_for_ksql(struct http_request *request)
{
    struct census census = census_of(request);
    json_t *hosts = json_object();

    for (size_t i = 0; i < census.count; i++) {
        json_object_set_new(hosts, census.members[i].address,
                            describe_host(&census, &census.members[i]));
    }
    http_answer(request, MHD_HTTP_OK, json_pack("{so}", "clusterStatus", hosts));
}
