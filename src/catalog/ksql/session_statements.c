/* The statements about a request's properties and variables. */
#include <strings.h>

#include "catalog/ksql/properties.h"
#include "catalog/ksql/runners.h"

json_t *run_set(struct execution *execution)
{
    size_t warning_count = json_array_size(execution->warnings);

    if (!properties_set(execution->session->overrides, execution->name->text,
                        execution->statement->value, execution->warnings, execution->err)) {
        return execution_locate_failure(execution);
    }
    json_t *warning = json_array_get(execution->warnings, warning_count);

    return warning ? execution_entity("warning_entity", "message", json_incref(warning))
                   : json_null();
}

/* The parser has put the values in. This keeps them for SHOW VARIABLES. */
json_t *run_define(struct execution *execution)
{
    json_t *variables = execution->session->variables;
    const char *name = execution->name->text;
    const char *value = execution->statement->value;
    bool was_defined = false;
    const char *known;
    json_t *unused;
    void *next;

    json_object_foreach_safe (variables, next, known, unused) {
        if (strcasecmp(known, name) == 0) {
            json_object_del(variables, known);
            was_defined = true;
        }
    }
    if (value) {
        json_object_set_new(variables, name, json_string(value));
    }
    return value || was_defined
               ? json_null()
               : execution_entity("warning_entity", "message",
                                  json_sprintf("Cannot undefine variable '%s' which was never "
                                               "defined",
                                               name));
}

json_t *run_alter_system(struct execution *execution)
{
    execution_refuse(execution, ERROR_UNSUPPORTED, "ALTER SYSTEM is not supported");
    error_hint(execution->err,
               "Put the property in the server's settings, or SET it for a request.");
    return NULL;
}

json_t *run_misplaced_query(struct execution *execution)
{
    error_set(execution->err, ERROR_INVALID,
              "The following statement types should be issued to the '/query' endpoint: PRINT, "
              "SELECT");
    error_hint(execution->err, "Send it there, or keep its result with CREATE MATERIALIZED VIEW.");
    sql_locate(execution->err, execution->statement->position);
    execution->code = KSQL_WRONG_ENDPOINT;
    return NULL;
}

static json_t *describe_property(const char *name, json_t *value, bool is_editable)
{
    bool is_own = strncmp(name, "ksql.", strlen("ksql.")) == 0;

    return json_pack("{so ss so sb ss}", "name",
                     json_sprintf("%s%s", is_own ? "" : "ksql.streams.", name), "scope", "KSQL",
                     "value", value, "editable", is_editable, "level",
                     is_editable ? "QUERY" : "SERVER");
}

json_t *run_show_properties(struct execution *execution)
{
    const struct ksql_settings *settings = execution->catalog->ksql->settings;
    json_t *defaults = properties_defaults();
    json_t *list = json_array();
    json_t *overwritten = json_array();
    json_t *untouched = json_array();
    const char *name;
    json_t *usual;

    json_object_foreach (defaults, name, usual) {
        json_t *value = json_object_get(execution->properties, name);
        json_t *property = describe_property(name, json_incref(value ? value : usual), true);

        if (!value || json_object_get(execution->session->overrides, name)) {
            json_array_append(value ? overwritten : untouched, json_object_get(property, "name"));
        }
        json_array_append_new(list, property);
    }
    json_array_append_new(
        list, describe_property("ksql.service.id", json_string(settings->service_id), false));
    json_decref(defaults);
    return json_pack("{ss so so so}", "@type", "properties", "properties", list,
                     "overwrittenProperties", overwritten, "defaultProperties", untouched);
}

json_t *run_show_variables(struct execution *execution)
{
    json_t *list = json_array();
    const char *name;
    json_t *value;

    json_object_foreach (execution->session->variables, name, value) {
        json_array_append_new(list, json_pack("{ss sO}", "name", name, "value", value));
    }
    return execution_entity("variables", "variables", list);
}
