/*
 * client.h - a client of Confluent's schema registry API, for schemas of any format.
 *
 * It remembers answers, so a task goes on with the schemas that it knows while the registry
 * is down. An error is retriable unless the registry refused this very schema, id or subject.
 *
 * Ownership: a result lasts until the next call.
 * Threads: one at a time. Its calls block, for at most their time limit on each URL.
 */
#pragma once

#include "base/compiler.h"
#include "base/slice.h"
#include "format/registry/settings.h"

struct registry;

struct registry_schema {
    int32_t id;
    int32_t version;    /* 0 if it was not asked for by its subject. */
    const char *format; /* "AVRO", "JSON" or "PROTOBUF" */
    /* The schemas that it refers to, each after those that it needs, and last its own text. */
    const struct slice *texts;
    size_t text_count;
};

/* It does no I/O. The settings outlive it. */
struct registry *registry_open(const struct registry_settings *settings);
void registry_close(struct registry *registry);

/* Asks until a request ends in anything but a timeout, or another thread sets the flag. */
void registry_await_answer(struct registry *registry, _Atomic bool *gives_up);

MUST_CHECK bool registry_fetch(struct registry *registry, int32_t id, struct registry_schema *out,
                               struct weir_error *err);
MUST_CHECK bool registry_fetch_latest(struct registry *registry, const char *subject,
                                      struct registry_schema *out, struct weir_error *err);
/* Gives the id of the schema under the subject. If it is not there, `may_add` registers it. */
MUST_CHECK bool registry_identify(struct registry *registry, const char *subject,
                                  const char *format, struct slice text, bool may_add, int32_t *id,
                                  struct weir_error *err);
/* Puts the schema with that id under the subject too, unless it is there. */
MUST_CHECK bool registry_add_by_id(struct registry *registry, const char *subject, int32_t id,
                                   struct weir_error *err);
/* Its schemas can still be fetched by their ids. It is no error if there is no such subject. */
MUST_CHECK bool registry_delete_subject(struct registry *registry, const char *subject,
                                        struct weir_error *err);
/* The version that the schema with that id has under the subject, or 0 if it has none. */
MUST_CHECK bool registry_find_version(struct registry *registry, const char *subject, int32_t id,
                                      int32_t *version, struct weir_error *err);
