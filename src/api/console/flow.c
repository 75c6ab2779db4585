/*
 * GET /v1/flow: what feeds what, and how each part is doing.
 *
 * The figures are those of /metrics. They come with the graph because only the owner has it, while
 * /metrics speaks for whichever node is asked. Nothing here takes the statement lock or holds the
 * engine, so a poll ends no epoch early.
 */
#include <microhttpd.h>

#include "api/api.h"
#include "api/console/console.h"
#include "api/console/graph.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/metrics.h"
#include "base/text.h"
#include "catalog/ksql/state.h"
#include "catalog/roster.h"
#include "catalog/tables.h"
#include "catalog/topic_table.h"
#include "catalog/view_json.h"
#include "connect/ingest/declaration.h"

#define VIEW_MARK "view:" /* In a sink's topics, and in the id of a view's node. */

struct flow {
    struct catalog *catalog;
    struct arena *arena;
    struct graph graph; /* Its aliases are catalog ids, and the ids that hidden views would have. */
};

static const char *id_of(struct flow *flow, const char *space, const char *name)
{
    return arena_printf(flow->arena, "%s:%s", space, name);
}

static json_t *find(const struct flow *flow, const char *id)
{
    return graph_find(&flow->graph, id);
}

static json_t *add_topic(struct flow *flow, const char *name)
{
    return graph_add_node(&flow->graph, id_of(flow, "topic", name), "topic", name);
}

static const char *number(struct flow *flow, size_t value)
{
    return arena_printf(flow->arena, "%zu", value);
}

static void set_count(json_t *node, const char *field, int64_t count)
{
    json_object_set_new(node, field, json_integer(count));
}

static void set_state(json_t *node, enum metric_id metric, int64_t state)
{
    json_object_set_new(node, "state", json_string(metrics_state_name(metric, state)));
}

/* Of a view, or of anything else that is published under the name. */
static void measure_view(struct flow *flow, const char *name, json_t *node)
{
    struct reading reading;
    struct error unused;

    if (!board_read(flow->catalog->board, name, &reading, &unused)) {
        return;
    }
    bool is_live = reading.state == VIEW_LIVE;
    bool is_asleep = is_live && reading.is_asleep;
    bool is_filling = reading.state == VIEW_BACKFILLING || reading.progress.work;

    json_object_update_new(
        node, json_pack("{ss so* so* so* so* sI sI}", "state",
                        is_asleep ? "asleep" : view_state_name(reading.state), "error",
                        reading.error ? json_of_error(reading.error) : NULL, "rows",
                        is_live ? json_integer(reading.row_count) : NULL, "lag_ms",
                        is_live && !is_asleep ? json_integer(reading_lag_ms(&reading)) : NULL,
                        "progress", is_filling ? view_json_progress(&reading.progress) : NULL,
                        "changes", (json_int_t)reading.change_count, "reads",
                        (json_int_t)(reading.shape ? reading.shape->read_count : 0)));
    reading_release(&reading);
}

/* Tables and views. The caller holds the list lock. */

static json_t *add_captured_table(struct flow *flow, const struct table_entry *table)
{
    const char *connector = table->source->spec.name;
    const char *path = arena_printf(flow->arena, "%s.%s", table->name.schema, table->name.name);
    const char *const *labels = LABELS(connector, path);
    json_t *node =
        graph_add_node(&flow->graph, arena_printf(flow->arena, "table:%s/%s", connector, path),
                       "table", table->source->is_table ? table->name.name : path);
    const char *state =
        metrics_state_name(METRIC_TABLE_STATE, series_read(METRIC_TABLE_STATE, labels));

    json_object_set_new(node, "state", json_string(state));
    set_count(node, "rows", series_read(METRIC_TABLE_ROWS, labels));
    set_count(node, "changes", series_read(METRIC_TABLE_CHANGES, labels));
    set_count(node, "lag_ms", series_read(METRIC_CONNECTOR_LAG, labels));
    if (strcmp(state, "waiting") == 0 || strcmp(state, "loading") == 0) {
        json_object_set_new(node, "progress",
                            json_pack("{ss sI sI}", "phase", state, "rows_loaded",
                                      (json_int_t)series_read(METRIC_TABLE_LOADED, labels),
                                      "rows_to_load",
                                      (json_int_t)series_read(METRIC_TABLE_TO_LOAD, labels)));
    }
    if (table->source->is_table) {
        json_object_set_new(node, "declared_by", json_string(connector));
    } else {
        graph_add_edge(find(flow, id_of(flow, "connector", connector)), node);
    }
    return node;
}

/* NULL for the clock. */
static json_t *add_table(struct flow *flow, const struct table_entry *table)
{
    const char *name = table->name.name;

    switch (table->kind) {
    case TABLE_OF_CONNECTOR:
        return add_captured_table(flow, table);
    case TABLE_OF_WEIR:
        return graph_add_node(&flow->graph, id_of(flow, "view", name), "own_table", name);
    case TABLE_OF_TOPIC:
        return find(flow, id_of(flow, "stream", topic_table_source_name(table)));
    case TABLE_OF_BATCH:
        return graph_add_node(&flow->graph, id_of(flow, "history", name), "history", name);
    default:
        return NULL;
    }
}

static json_t *add_view(struct flow *flow, const struct view_spec *view)
{
    const char *id = id_of(flow, "view", view->name);

    if (catalog_hides_view(view->name)) {
        graph_add_alias(&flow->graph, id, find(flow, number(flow, view->bindings[0].table)));
        return NULL;
    }
    bool is_semantic = slice_starts_with(slice_of(view->name), slice_of(SEMANTIC_QUERY_PREFIX));
    json_t *node =
        graph_add_node(&flow->graph, id, is_semantic ? "semantic_query" : "view", view->name);

    measure_view(flow, view->name, node);
    return node;
}

static void add_tables_and_views(struct flow *flow)
{
    const struct catalog *catalog = flow->catalog;

    for (const struct table_entry *table = catalog->tables; table; table = table->next) {
        graph_add_alias(&flow->graph, number(flow, table->id), add_table(flow, table));
    }
    for (const struct view_entry *view = catalog->views; view; view = view->next) {
        graph_add_alias(&flow->graph, number(flow, view->spec.id), add_view(flow, &view->spec));
    }
    for (const struct view_entry *view = catalog->views; view; view = view->next) {
        for (size_t i = 0; i < view->spec.binding_count; i++) {
            graph_add_edge(find(flow, number(flow, view->spec.bindings[i].table)),
                           find(flow, number(flow, view->spec.id)));
        }
    }
}

/* A table on a topic of Debezium's events. Reading its statement takes the list lock. */
static void connect_declared_tables(struct flow *flow)
{
    json_t *nodes = json_copy(flow->graph.nodes);
    const char *id;
    json_t *node;

    json_object_foreach (nodes, id, node) {
        const char *connector = json_string_value(json_object_get(node, "declared_by"));
        const char *text =
            connector ? tables_statement(flow->catalog, connector, flow->arena) : NULL;
        struct declaration declaration;
        struct error unused;

        if (text && declaration_parse(text, flow->arena, &declaration, &unused)) {
            graph_add_edge(add_topic(flow, declaration.topic), node);
        }
        json_object_del(node, "declared_by");
    }
    json_decref(nodes);
}

/* Connectors */

/* Why it or one of its tasks is not working, or NULL. */
static json_t *first_trace(const json_t *status)
{
    json_t *trace = json_object_get(json_object_get(status, "connector"), "trace");
    const json_t *tasks = json_object_get(status, "tasks");

    for (size_t i = 0; !trace && i < json_array_size(tasks); i++) {
        trace = json_object_get(json_array_get(tasks, i), "trace");
    }
    return trace;
}

static int64_t connector_lag_ms(struct flow *flow, const char *name, size_t task_count)
{
    int64_t worst = series_read(METRIC_CONNECTOR_LAG, LABELS(name));

    for (size_t task = 0; task < task_count; task++) {
        int64_t lag = series_read(METRIC_SINK_LAG, LABELS(name, number(flow, task)));

        worst = lag > worst ? lag : worst;
    }
    return worst;
}

static void add_connector(struct flow *flow, const struct roster_item *item)
{
    bool is_sink = strcmp(connector_type(item->connector), "sink") == 0;
    json_t *node = graph_add_node(&flow->graph, id_of(flow, "connector", item->name),
                                  is_sink ? "sink" : "source", item->name);
    json_t *status = connector_status(item->connector);

    set_state(node, METRIC_CONNECTOR_STATE, connector_condition(item->connector));
    json_object_update_new(node, json_pack("{sO* sO*}", "class",
                                           json_object_get(item->config, "connector.class"),
                                           "error", first_trace(status)));
    set_count(node, "changes",
              series_read(METRIC_CONNECTOR_CHANGES, LABELS(item->name)) +
                  series_read(METRIC_CONNECTOR_RECORDS, LABELS(item->name)));
    if (is_sink || connector_capture(item->connector)) {
        size_t task_count = json_array_size(json_object_get(status, "tasks"));

        set_count(node, "lag_ms", connector_lag_ms(flow, item->name, task_count));
    }
    json_decref(status);
}

static void connect_sink(struct flow *flow, const char *input, json_t *sink)
{
    bool is_marked = slice_starts_with(slice_of(input), slice_of(VIEW_MARK));
    json_t *view = find(flow, is_marked ? input : id_of(flow, "view", input));

    graph_add_edge(view || is_marked ? view : add_topic(flow, input), sink);
}

/* To the topics that it has used, and a sink also to those that it names. */
static void connect_connector(struct flow *flow, const struct roster_item *item)
{
    json_t *node = find(flow, id_of(flow, "connector", item->name));
    bool is_sink = strcmp(connector_type(item->connector), "sink") == 0;
    const char *named = json_string_value(json_object_get(item->config, "topics"));
    json_t *used = connector_topics(item->connector);

    for (size_t i = 0; i < json_array_size(used); i++) {
        const char *topic = json_string_value(json_array_get(used, i));

        if (is_sink) {
            connect_sink(flow, topic, node);
        } else {
            graph_add_edge(node, add_topic(flow, topic));
        }
    }
    while (is_sink && named && *named) {
        size_t length = strcspn(named, ",");
        struct slice input = text_trim((struct slice){named, length});

        if (input.length) {
            connect_sink(flow, arena_text(flow->arena, input), node);
        }
        named += length + (named[length] == ',');
    }
    json_decref(used);
}

/* Streams and their queries */

static json_t *find_source(struct flow *flow, const struct ksql_source *source)
{
    return find(flow, source->view ? id_of(flow, "view", source->view)
                                   : id_of(flow, "stream", source->name));
}

static void add_source(struct flow *flow, const struct object *object)
{
    const struct ksql_source *source = object->source;
    json_t *node = graph_add_node(&flow->graph, id_of(flow, "stream", source->name),
                                  source->is_table ? "stream_table" : "stream", source->name);

    measure_view(flow, source->name, node);
    if (!object->creator || source->is_read_only) {
        graph_add_edge(add_topic(flow, source->topic), node);
    }
}

static void add_query(struct flow *flow, const struct object *query)
{
    const char *const *labels = LABELS(query->name);
    json_t *node =
        graph_add_node(&flow->graph, id_of(flow, "query", query->name), "query", query->name);
    struct stream_query_status status = {0};

    set_state(node, METRIC_QUERY_STATE, series_read(METRIC_QUERY_STATE, labels));
    set_count(node, "changes", series_read(METRIC_QUERY_READ, labels));
    set_count(node, "lag_ms", series_read(METRIC_QUERY_LAG, labels));
    /* This waits for the queries' thread, so it is asked only for the cause of a stall. */
    if (strcmp(json_string_value(json_object_get(node, "state")), "stalled") == 0) {
        streams_status(flow->catalog->ksql->streams, query->id, &status);
    }
    if (status.is_stalled) {
        json_object_set_new(node, "error", json_of_error(&status.trouble));
    }
    for (size_t i = 0; i < query->input_count; i++) {
        graph_add_edge(find_source(flow, query->inputs[i]), node);
    }
    if (!query->source->is_read_only) {
        graph_add_edge(node, find_source(flow, query->source));
    }
}

/* The topic of a query's result shows only if something else reads it. */
static void connect_result(struct flow *flow, const struct object *object)
{
    if (object->creator && !object->source->is_read_only) {
        graph_add_edge(find_source(flow, object->source),
                       find(flow, id_of(flow, "topic", object->source->topic)));
    }
}

static void visit_objects(struct flow *flow, const struct metastore *metastore,
                          enum object_kind kind,
                          void (*visit)(struct flow *flow, const struct object *object))
{
    const struct object *object;

    for (size_t cursor = 0; (object = metastore_next(metastore, kind, &cursor));) {
        visit(flow, object);
    }
}

/* The whole */

static void survey(struct flow *flow)
{
    struct catalog *catalog = flow->catalog;
    struct metastore *metastore = ksql_state_read(catalog->ksql);
    size_t count;
    struct roster_item *connectors = roster_list(catalog, flow->arena, &count);

    for (size_t i = 0; i < count; i++) {
        add_connector(flow, &connectors[i]);
    }
    visit_objects(flow, metastore, OBJECT_SOURCE, add_source);
    pthread_mutex_lock(&catalog->list_lock);
    add_tables_and_views(flow);
    pthread_mutex_unlock(&catalog->list_lock);
    connect_declared_tables(flow);
    visit_objects(flow, metastore, OBJECT_QUERY, add_query);
    for (size_t i = 0; i < count; i++) {
        connect_connector(flow, &connectors[i]);
        roster_item_release(&connectors[i]);
    }
    visit_objects(flow, metastore, OBJECT_SOURCE, connect_result);
    metastore_release(metastore);
}

static void answer_flow(struct http_request *request)
{
    const struct api *api = request->context;
    struct flow flow = {api->catalog, &request->arena, graph_create()};

    survey(&flow);
    json_t *nodes = graph_finish(&flow.graph);

    http_answer(request, MHD_HTTP_OK,
                json_pack("{sI so}", "time_ms", (json_int_t)clock_wall_ms(), "nodes", nodes));
}

void console_describe_flow(struct http_request *request)
{
    http_offload(request, HTTP_READ_POOL, answer_flow);
}
