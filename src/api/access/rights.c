#include "api/access/rights.h"

#include "api/cluster/shards.h"
#include "catalog/ksql/script.h"
#include "catalog/semantic/semantics.h"

/* Any other is FOR_ADMINS. */
static const enum http_access statement_access[SQL_STATEMENT_KIND_COUNT] = {
    [SQL_SET] = FOR_USERS,
    [SQL_UNSET] = FOR_USERS,
    [SQL_DEFINE] = FOR_USERS,
    [SQL_UNDEFINE] = FOR_USERS,
    [SQL_SHOW_VARIABLES] = FOR_USERS,
    [SQL_SELECT] = FOR_USERS, /* These two only say which route to use. */
    [SQL_PRINT] = FOR_USERS,

    [SQL_SHOW_VIEWS] = FOR_READERS,
    [SQL_SHOW_SEMANTIC] = FOR_READERS,

    [SQL_SHOW_TABLES] = FOR_UNLIMITED_READERS,
    [SQL_SHOW_STREAMS] = FOR_UNLIMITED_READERS,
    [SQL_SHOW_TOPICS] = FOR_UNLIMITED_READERS,
    [SQL_SHOW_TYPES] = FOR_UNLIMITED_READERS,
    [SQL_SHOW_FUNCTIONS] = FOR_UNLIMITED_READERS,
    [SQL_DESCRIBE] = FOR_UNLIMITED_READERS,
    [SQL_DESCRIBE_SEMANTIC] = FOR_UNLIMITED_READERS,
    [SQL_DESCRIBE_FUNCTION] = FOR_UNLIMITED_READERS,

    [SQL_INSERT_VALUES] = FOR_INGESTERS,
    [SQL_INSERT_ROWS] = FOR_INGESTERS,
    [SQL_UPDATE] = FOR_INGESTERS,
    [SQL_DELETE] = FOR_INGESTERS,
};

static bool has_access(const struct credential *caller, enum http_access access)
{
    switch (access) {
    case FOR_ANYONE:
    case FOR_USERS:
        return true;
    case FOR_READERS:
        return caller->roles & ROLE_READ;
    case FOR_UNLIMITED_READERS:
        return (caller->roles & ROLE_READ) && !caller->views.count;
    case FOR_INGESTERS:
        return caller->roles & ROLE_INGEST;
    case FOR_ADMINS:
        return caller->roles & ROLE_ADMIN;
    case FOR_NODES:
        break;
    }
    return false;
}

const char *rights_needed_for(enum http_access access)
{
    static const char *const needs[] = {
        [FOR_ANYONE] = "no credentials",
        [FOR_USERS] = "any role",
        [FOR_ADMINS] = "the admin role",
        [FOR_READERS] = "the read role",
        [FOR_UNLIMITED_READERS] = "a read role that is not limited to named views",
        [FOR_INGESTERS] = "the ingest role",
        [FOR_NODES] = "a node of the cluster",
    };

    return needs[access];
}

bool rights_check_access(const struct credential *caller, enum http_access access,
                         struct error *err)
{
    if (has_access(caller, access)) {
        return true;
    }
    error_set(err, ERROR_FORBIDDEN, "credential \"%s\" may not do this", caller->name);
    error_cause(err, "It needs %s.", rights_needed_for(access));
    return false;
}

/* Letter case counts, since a stream ORDERS and a view "Orders" are not the view orders. */
static bool may_read(const struct credential *caller, const char *name)
{
    for (size_t i = 0; name && i < caller->views.count; i++) {
        if (strcmp(caller->views.items[i], name) == 0) {
            return true;
        }
    }
    return has_access(caller, FOR_UNLIMITED_READERS);
}

/* `found` is the name of what `asked` stands for, or NULL. */
static bool check_name(const struct credential *caller, const char *asked, const char *found,
                       struct error *err)
{
    if (found && may_read(caller, found)) {
        return true;
    }
    if (!found && may_read(caller, asked)) {
        error_set(err, ERROR_NOT_FOUND, "view \"%s\" does not exist", asked);
        return false;
    }
    error_set(err, ERROR_FORBIDDEN, "credential \"%s\" may not read \"%s\"", caller->name, asked);
    error_hint(err,
               "Its views must be named as GET /v1/views gives them, in the same letter case.");
    return false;
}

bool rights_check_view(struct http_request *request, const char *name, struct error *err)
{
    const struct api *api = request->context;

    return has_access(request->caller, FOR_UNLIMITED_READERS) ||
           check_name(request->caller, name, shards_true_name(api, name, &request->arena), err);
}

bool rights_check_semantic_view(struct http_request *request, const char *name, struct error *err)
{
    const struct api *api = request->context;

    return has_access(request->caller, FOR_UNLIMITED_READERS) ||
           check_name(request->caller, name,
                      semantics_true_name(api->catalog, name, &request->arena), err);
}

json_t *rights_filter(const struct http_request *request, json_t *list)
{
    for (size_t i = json_array_size(list); i-- > 0;) {
        if (!may_read(request->caller,
                      json_string_value(json_object_get(json_array_get(list, i), "name")))) {
            json_array_remove(list, i);
        }
    }
    return list;
}

/* A query on a captured table would have Weir load it, so a reader could reach the whole database.
 */
static bool check_query_input(const void *context, const char *asked, const char *found,
                              bool is_topic, struct error *err)
{
    const struct credential *caller = context;

    if (is_topic) {
        return rights_check_access(caller, FOR_UNLIMITED_READERS, err);
    }
    if (check_name(caller, asked, found, err)) {
        return true;
    }
    if (err->code == ERROR_NOT_FOUND) {
        error_set(err, ERROR_NOT_FOUND, "no view, stream or table is called \"%s\"", asked);
        error_hint(err, "Only an admin may query a connector's own tables.");
    }
    return false;
}

void rights_limit_query(const struct http_request *request, struct ksql_request *query)
{
    if (!has_access(request->caller, FOR_ADMINS)) {
        query->limit = (struct read_limit){check_query_input, request->caller};
    }
}

bool rights_check_statements(struct http_request *request, const struct ksql_request *statements,
                             struct error *err)
{
    struct sql_script script;

    if (has_access(request->caller, FOR_ADMINS)) {
        return true;
    }
    if (!script_parse(statements, &request->arena, &script, err)) {
        return false;
    }
    for (const struct sql_statement *next = script.statements;
         next < script.statements + script.count; next++) {
        if (!rights_check_access(request->caller, statement_access[next->kind], err) ||
            (next->twin &&
             !rights_check_access(request->caller, statement_access[next->twin->kind], err))) {
            sql_locate(err, next->position);
            return false;
        }
    }
    return true;
}

void rights_filter_entities(const struct http_request *request, json_t *entities)
{
    json_t *entity;
    size_t index;

    json_array_foreach (entities, index, entity) {
        rights_filter(request, json_object_get(entity, "views"));
        rights_filter(request, json_object_get(entity, "semanticViews"));
    }
}
