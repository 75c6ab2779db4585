#include "api/openapi/parts.h"

#include "base/buffer.h"

/* Schemas are JSON, with ' for ". */
#define STRING "{'type':'string'}"
#define BOOLEAN "{'type':'boolean'}"
#define COUNT "{'type':'integer','minimum':0}"
#define POSITIVE "{'type':'integer','minimum':1}"
#define ANY_OBJECT "{'type':'object'}"
#define NULL_OR(type) "{'type':['" type "','null']}"
#define CHOICE(names) "{'type':'string','enum':[" names "]}"
#define LIST(item) "{'type':'array','items':" item "}"
#define MAP(value) "{'type':'object','additionalProperties':" value "}"
#define OBJECT(required, members)                                                                  \
    "{'type':'object','required':[" required "],'properties':{" members "}}"

#define SETTINGS MAP("{'type':['string','number','boolean']}")
#define CONFIG MAP("{'type':['string','number','boolean','null']}")
#define SEGMENT "{'type':'string','minLength':1}"

static const struct {
    const char *name;
    const char *schema;
    const char *description;
    const char *spelling; /* In a URL, if that is not its name. */
} parameters[] = {
    {"view", SEGMENT, .description = "A view's name, or a queryable table's."},
    {"key", SEGMENT, .description = "The key. Each further column is another segment."},
    {"topic", SEGMENT, .description = "A topic's name."},
    {"connector", SEGMENT, .description = "A connector's name."},
    {"task", COUNT, .description = "A task's number."},
    {"plugin", SEGMENT, .description = "A plugin's class."},
    {"logger", SEGMENT, .description = "A logger's name."},
    {"property", SEGMENT, .description = "A property's name."},
    {"kind", SEGMENT, .description = "The first part of a command's id."},
    {"entity", SEGMENT, .description = "The second part."},
    {"action", SEGMENT, .description = "The third part."},

    {"consistency", CHOICE("'strong'"),
     .description = "Reflect all that was committed before the request began."},
    {"after", STRING, .description = "Reflect at least this Weir-Position, LSN or GTID."},
    {"timeout_ms", COUNT, .description = "How long to wait for those. Then the answer is 503."},
    {"max_lag_ms", COUNT, .description = "Give 503 if the lag is greater."},
    {"local", BOOLEAN, .description = "In a cluster, answer from this node's own copy."},
    {"needed_views", LIST(STRING), "Views that must be live.", "view"},

    {"filters", MAP("{'type':'string','pattern':'^(eq|lt|lte|gt|gte|in|is)[.]'}"),
     .description = "Any of column=eq.x, lt.x, lte.x, gt.x, gte.x, in.(x,y) and is.null."},
    {"limit", POSITIVE, .description = "The most to give."},
    {"offset", COUNT, .description = "How many rows to pass over."},
    {"cursor", STRING, .description = "The \"next\" of the answer before."},
    {"order", STRING,
     .description = "For a view, \"query\". For a semantic view, a list such as a.desc,b."},
    {"metrics", STRING, .description = "Metrics, between commas."},
    {"by", STRING, .description = "Dimensions, between commas."},
    {"grain", CHOICE("'second','minute','hour','day','week','month','quarter','year'"),
     .description = "The period by which times are grouped."},
    {"time_zone", STRING, .description = "A zone's name, such as Europe/Paris."},
    {"explain", BOOLEAN, .description = "Say which query would serve this, and start none."},
    {"format", CHOICE("'json','text','base64'"), .description = "Of keys and values."},
    {"wait", BOOLEAN, .description = "Answer when every query has processed the records."},

    {"expand", LIST(CHOICE("'status','info'")), .description = "What to give of each."},
    {"connectorsOnly", BOOLEAN, .description = "With false, converters and transforms too."},
    {"scope", CHOICE("'worker','cluster'"), .description = "Where the level is to hold."},
    {"includeTasks", BOOLEAN, .description = "Restart its tasks too."},
    {"onlyFailed", BOOLEAN, .description = "Restart only what has failed."},
};

/* clang-format off */
static const struct {
    const char *name;
    const char *schema;
} schemas[] = {
    {"Error", OBJECT("'message'", "'message':" STRING ",'error_code':{'type':'integer'}")},
    {"Views", OBJECT("'views'", "'views':" LIST(OBJECT("'name','state'",
        "'name':" STRING ","
        "'state':" CHOICE("'backfilling','live','failed'") ","
        "'error':" NULL_OR("string") ","
        "'lag_ms':" NULL_OR("integer"))))},
    {"RowOrPage", "{'anyOf':["
        OBJECT("'rows','next'", "'rows':" LIST(ANY_OBJECT) ",'next':" NULL_OR("string")) ","
        ANY_OBJECT "]}"},
    {"Lookups", OBJECT("'lookups'", "'lookups':" LIST(OBJECT("'view','key'",
        "'view':" STRING ","
        "'key':" LIST("{}"))))},
    {"Rows", OBJECT("'rows'", "'rows':" LIST(NULL_OR("object")))},
    {"Statements", OBJECT("'ksql'",
        "'ksql':" STRING ","
        "'streamsProperties':" SETTINGS ","
        "'sessionVariables':" SETTINGS)},
    {"QueryStream", OBJECT("'sql'",
        "'sql':" STRING ","
        "'properties':" SETTINGS ","
        "'sessionVariables':" SETTINGS)},
    {"QueryId", OBJECT("'queryId'", "'queryId':" STRING)},
    {"Inserts", OBJECT("'target'", "'target':" STRING ",'properties':" SETTINGS)},
    {"Topic", OBJECT("", "'partitions':" POSITIVE ",'replicas':" POSITIVE ",'config':" SETTINGS)},
    {"Records", OBJECT("'records'", "'records':" LIST(OBJECT("",
        "'key':{},'value':{},"
        "'timestamp':" COUNT ","
        "'partition':" COUNT ","
        "'headers':" LIST(OBJECT("'key'", "'key':" STRING ",'value':{}")))))},
    {"Events", "{'type':['object','array']}"},

    {"ConnectorConfig", CONFIG},
    {"ConfigPatch", CONFIG},
    {"NewConnector", OBJECT("'name','config'",
        "'name':" STRING ","
        "'config':" CONFIG ","
        "'initial_state':" CHOICE("'RUNNING','PAUSED','STOPPED'"))},
    {"Offsets", OBJECT("'offsets'", "'offsets':" LIST(OBJECT("",
        "'partition':" NULL_OR("object") ","
        "'offset':" NULL_OR("object"))))},
    {"Level", OBJECT("'level'",
        "'level':" CHOICE("'OFF','FATAL','ERROR','WARN','INFO','DEBUG','TRACE'"))},
};
/* clang-format on */

static json_t *parse(const char *schema)
{
    struct buffer text = {0};

    for (const char *next = schema; *next; next++) {
        buffer_append_byte(&text, *next == '\'' ? '"' : (uint8_t)*next);
    }
    json_t *parsed = json_loadb(text.data, text.length, 0, NULL);

    buffer_free(&text);
    return parsed;
}

json_t *openapi_parameter(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        if (strcmp(parameters[i].name, name) == 0) {
            return json_pack("{ss ss so}", "name",
                             parameters[i].spelling ? parameters[i].spelling : name, "description",
                             parameters[i].description, "schema", parse(parameters[i].schema));
        }
    }
    return NULL;
}

json_t *openapi_schema(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(schemas); i++) {
        if (strcmp(schemas[i].name, name) == 0) {
            return parse(schemas[i].schema);
        }
    }
    return NULL;
}
