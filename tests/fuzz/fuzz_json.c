/* A record as Connect reads it: JSON with or without a schema, and a header's text. */
#include "base/text.h"
#include "format/record/datum_json.h"
#include "format/record/literal.h"
#include "format/record/workspace.h"
#include "fuzz.h"

static void read_json(const struct json_node *root, struct weir_workspace *workspace, size_t size,
                      struct buffer *out)
{
    struct weir_error err = {0};
    struct datum_json json = {
        .workspace = workspace, .err = &err, .allowance = datum_json_allowance(size)};
    const struct json_node *described = json_node_member(root, "schema");
    const struct json_node *payload = json_node_member(root, "payload");
    const struct weir_schema *schema = NULL;
    struct weir_datum value;

    if (described && payload && !datum_json_read_schema(&json, described, &schema)) {
        return;
    }
    if (datum_json_read(&json, schema, schema ? payload : root, &value)) {
        (void)!datum_json_write_schema(&json, schema, 0, out);
        (void)!datum_json_write(&json, schema, &value, 0, out);
        literal_print(&value, out);
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct slice text = {data, size};
    struct weir_workspace *workspace = workspace_create();
    struct json_reader reader = {0};
    struct buffer written = {0};
    const struct weir_schema *schema;
    struct weir_datum value;
    struct error err;
    const struct json_node *root = json_read(&reader, text, workspace_arena(workspace), &err);

    if (root) {
        read_json(root, workspace, size, &written);
    }
    if (text_is_utf8(text) && literal_parse(text, workspace, &schema, &value)) {
        literal_print(&value, &written);
    }
    buffer_free(&written);
    json_reader_free(&reader);
    workspace_destroy(workspace);
    return 0;
}
