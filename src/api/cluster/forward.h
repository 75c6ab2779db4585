/*
 * forward.h - has another node answer a request.
 *
 * An answer that goes on, such as a push query's, is relayed by a thread of its own.
 *
 * Threads: any.
 */
#pragma once

#include "api/cluster/call.h"

enum forward_result {
    FORWARD_ANSWERED,
    FORWARD_NOT_TAKEN,
    FORWARD_LOST, /* The node may have acted on it. */
};

/* It blocks, so the request is suspended. The error says why there is no answer. */
enum forward_result forward(struct caller *caller, struct http_request *request,
                            const struct call_spec *spec, struct error *err);
/*
 * The same for the events of a table whose shards are each asked, and merged. The client's last id
 * says nothing of each shard, so one that gives it is told to start again.
 */
enum forward_result forward_to_shards(struct caller *caller, struct http_request *request,
                                      const struct call_spec *specs, size_t count,
                                      struct error *err);
