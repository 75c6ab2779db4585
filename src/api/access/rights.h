/*
 * rights.h - what a request's caller may do, once it is known.
 *
 * A reader that is limited is told nothing of other names, not even whether they exist. Each check
 * fails with ERROR_FORBIDDEN.
 *
 * Threads: any.
 */
#pragma once

#include "api/access/credentials.h"
#include "catalog/ksql/requests.h"
#include "http/server.h"

/* Such as "the admin role". */
const char *rights_needed_for(enum http_access access);
MUST_CHECK bool rights_check_access(const struct credential *caller, enum http_access access,
                                    struct error *err);

/* These two take a name as the request spells it. */
MUST_CHECK bool rights_check_view(struct http_request *request, const char *name,
                                  struct error *err);
MUST_CHECK bool rights_check_semantic_view(struct http_request *request, const char *name,
                                           struct error *err);
/* Removes the objects whose "name" the caller may not read, and returns the list. */
json_t *rights_filter(const struct http_request *request, json_t *list);

/* Has the catalog ask before the query reads anything. */
void rights_limit_query(const struct http_request *request, struct ksql_request *query);
/* It also fails for a text that does not parse. */
MUST_CHECK bool rights_check_statements(struct http_request *request,
                                        const struct ksql_request *statements, struct error *err);
/* As rights_filter, for the lists among statements' results. */
void rights_filter_entities(const struct http_request *request, json_t *entities);
