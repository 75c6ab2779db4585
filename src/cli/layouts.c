#include "cli/layouts.h"

static const struct heading connector_headings[] = {
    {"Connector", "name"}, {"Type", "type"}, {"Class", "className"}, {"Status", "state"}, {0},
};
static const struct heading plugin_headings[] = {
    {"Class", "className"},
    {"Type", "type"},
    {"Version", "version"},
    {0},
};
static const struct heading task_headings[] = {
    {"Task", "id"},
    {"State", "state"},
    {"Error", "trace"},
    {0},
};
static const struct heading table_headings[] = {
    {"Connector", "connector"},
    {"Schema", "schema"},
    {"Table", "name"},
    {"Topic", "topic"},
    {"Key format", "keyFormat"},
    {"Value format", "valueFormat"},
    {"Windowed", "isWindowed"},
    {"State", "state"},
    {"Rows", "rows"},
    {"Bytes on disk", "size_bytes"},
    {"Loaded", "progress.rows_loaded"},
    {"To load", "progress.rows_to_load"},
    {"Error", "error"},
    {0},
};
static const struct heading view_headings[] = {
    {"View", "name"},
    {"State", "state"},
    {"Key", "key"},
    {"Rows", "rows"},
    {"Lag (ms)", "lag_ms"},
    {"Replacement", "replacement.state"},
    {"Bytes on disk", "size_bytes"},
    {"Error", "error"},
    {0},
};
static const struct heading relation_headings[] = {
    {"Name", "name"},
    {"Type", "type"},
    {"Topic", "topic"},
    {"Key format", "keyFormat"},
    {"Value format", "valueFormat"},
    {"Window", "windowType"},
    {"Time column", "timestamp"},
    {"State", "state"},
    {"Rows", "rows"},
    {"Bytes on disk", "size_bytes"},
    {"Error", "error"},
    {0},
};
static const struct heading field_headings[] = {
    {"Column", "name"},      {"Type", "schema"},      {"Key", "type"},
    {"Header", "headerKey"}, {"Note", "unavailable"}, {0},
};
static const struct heading stream_headings[] = {
    {"Stream", "name"},          {"Topic", "topic"},
    {"Key format", "keyFormat"}, {"Value format", "valueFormat"},
    {"Windowed", "isWindowed"},  {0},
};
static const struct heading query_headings[] = {
    {"Query", "id"},
    {"Type", "queryType"},
    {"Status", "statusCount"},
    {"Sink", "sinks"},
    {"Topic", "sinkKafkaTopics"},
    {"Statement", "queryString"},
    {0},
};
static const struct heading query_error_headings[] = {
    {"Error", "errorMessage"},
    {"Type", "type"},
    {"Time (ms)", "timestamp"},
    {0},
};
static const struct heading topic_headings[] = {
    {"Topic", "name"},
    {"Partitions", "replicaInfo.#"},
    {"Replicas", "replicaInfo.0"},
    {"Consumers", "consumerCount"},
    {"Groups", "consumerGroupCount"},
    {0},
};
static const struct heading property_headings[] = {
    {"Property", "name"},
    {"Scope", "scope"},
    {"Value", "value"},
    {0},
};
static const struct heading function_headings[] = {
    {"Function", "name"},
    {"Type", "type"},
    {"Category", "category"},
    {0},
};
static const struct heading signature_headings[] = {
    {"Arguments", "argumentTypes"},
    {"Returns", "returnType"},
    {"Description", "description"},
    {0},
};
static const struct heading type_headings[] = {
    {"Type", "name"},
    {"Definition", "value"},
    {0},
};
static const struct heading variable_headings[] = {
    {"Variable", "name"},
    {"Value", "value"},
    {0},
};
static const struct heading name_headings[] = {
    {"Source", "name"},
    {"Type", "type"},
    {"Topic", "topic"},
    {0},
};
static const struct heading assertion_headings[] = {
    {"Topic", "topicName"}, {"Subject", "subject"}, {"Id", "id"}, {"Exists", "exists"}, {0},
};
static const struct heading writer_headings[] = {
    {"Written by", "id"},
    {"Status", "statusCount"},
    {0},
};
static const struct heading reader_headings[] = {
    {"Read by", "id"},
    {"Status", "statusCount"},
    {0},
};

static const struct heading index_headings[] = {
    {"Index", "name"},
    {"Columns", "columns"},
    {"State", "state"},
    {0},
};

static const struct heading difference_headings[] = {
    {"Key", "key"},
    {"In the database", "database"},
    {"In the view", "view"},
    {0},
};

static const struct heading semantic_view_headings[] = {
    {"Semantic view", "name"}, {"Dimensions", "dimensions.#"}, {"Metrics", "metrics.#"},
    {"Queries", "queries.#"},  {"Active", "active"},           {0},
};
static const struct heading dimension_headings[] = {
    {"Dimension", "name"},
    {"Type", "type"},
    {"Expression", "expression"},
    {0},
};
static const struct heading metric_headings[] = {
    {"Metric", "name"},
    {"Type", "type"},
    {"Expression", "expression"},
    {"Rolls up", "rolls_up"},
    {"Standard error", "standard_error"},
    {0},
};
static const struct heading semantic_query_headings[] = {
    {"Query", "name"},
    {"State", "state"},
    {"By", "by"},
    {"Metrics", "metrics"},
    {"Rows", "rows"},
    {"Age (ms)", "age_ms"},
    {"Idle (ms)", "idle_ms"},
    {0},
};

const struct layout layouts[] = {
    {"currentStatus", "commandStatus.message", .label = ""},
    {"warning_entity", "message", .label = ""},
    {"verification", "message", .label = ""},
    {"verification", "differences", .headings = difference_headings, .needs_rows = true},
    {"connector_info", "info.name", .label = "Created connector "},
    {"drop_connector", "connectorName", .label = "Dropped connector "},
    {"connector_list", "connectors", .headings = connector_headings},
    {"connector_plugins_list", "connectorsPlugins", .headings = plugin_headings},
    {"connector_description", "status.name", .label = "Connector: "},
    {"connector_description", "connectorClass", .label = "Class: "},
    {"connector_description", "status.type", .label = "Type: "},
    {"connector_description", "status.connector.state", .label = "State: "},
    {"connector_description", "status.connector.trace", .label = "Error: "},
    {"connector_description", "topics", .label = "Topics: ", .needs_rows = true},
    {"connector_description", "status.tasks", .headings = task_headings},
    {"connector_description", "sources", .headings = name_headings, .needs_rows = true},
    {"connector_description", "tables", .headings = table_headings, .needs_rows = true},
    {"tables", "tables", .headings = table_headings},
    {"views", "views", .headings = view_headings},
    {"semantic_views", "semanticViews", .headings = semantic_view_headings},
    {"semantic_view_description", "semanticView.dimensions", .headings = dimension_headings,
     .needs_rows = true},
    {"semantic_view_description", "semanticView.metrics", .headings = metric_headings},
    {"semantic_view_description", "semanticView.queries", .headings = semantic_query_headings,
     .needs_rows = true},
    {"semantic_view_description", "semanticView.statement", .label = ""},
    {"semantic_explanation", "served_by", .label = "Served by: "},
    {"semantic_explanation", "reason", .label = ""},
    {"streams", "streams", .headings = stream_headings},
    {"queries", "queries", .headings = query_headings},
    {"kafka_topics", "topics", .headings = topic_headings},
    {"kafka_topics_extended", "topics", .headings = topic_headings},
    {"properties", "properties", .headings = property_headings},
    {"properties", "overwrittenProperties", .label = "Set for this session: ", .needs_rows = true},
    {"function_names", "functions", .headings = function_headings},
    {"describe_function", "name", .label = "Function: "},
    {"describe_function", "type", .label = "Type: "},
    {"describe_function", "description", .label = "", .needs_rows = true},
    {"describe_function", "functions", .headings = signature_headings},
    {"type_list", "types", .headings = type_headings, .is_by_name = true},
    {"variables", "variables", .headings = variable_headings},
    {"assert_topic", "", .headings = assertion_headings},
    {"assert_schema", "", .headings = assertion_headings},
    {"terminate_query", "queryId", .label = "Terminated query ", .only_if = "wasTerminated"},

    {"sourceDescription", "sourceDescription", .each = "source"},
    {"source_descriptions", "sourceDescriptions", .each = "source"},
    {"source", "", .headings = relation_headings},
    {"source", "fields", .headings = field_headings},
    {"source", "indexes", .headings = index_headings, .needs_rows = true},
    {"source", "views", .label = "Read by: ", .needs_rows = true},
    {"source", "replacement.state", .label = "Replacement: "},
    {"source", "replacement.error", .label = "Its error: "},
    {"source", "statement", .label = ""},
    {"source", "partitions", .label = "Partitions: ", .only_if = "extended"},
    {"source", "replication", .label = "Replicas: ", .only_if = "extended"},
    {"source", "writeQueries", .headings = writer_headings, .needs_rows = true},
    {"source", "readQueries", .headings = reader_headings, .needs_rows = true},
    {"source", "sourceConstraints", .label = "Needed by: ", .needs_rows = true},
    {"source", "statistics", .label = "Statistics: ", .needs_rows = true},
    {"source", "errorStats", .label = "Errors: ", .needs_rows = true},

    {"queryDescription", "queryDescription", .each = "query"},
    {"query_descriptions", "queryDescriptions", .each = "query"},
    {"query", "id", .label = "Query: ", .needs_rows = true},
    {"query", "queryType", .label = "Type: "},
    {"query", "state", .label = "State: "},
    {"query", "statementText", .label = "Statement: "},
    {"query", "sources", .label = "Reads: ", .needs_rows = true},
    {"query", "sinks", .label = "Writes: ", .needs_rows = true},
    {"query", "overriddenProperties", .label = "Properties: ", .needs_rows = true},
    {"query", "fields", .headings = field_headings},
    {"query", "queryErrors", .headings = query_error_headings, .needs_rows = true},
    {"query", "executionPlan", .label = "", .needs_rows = true},
    {0},
};
