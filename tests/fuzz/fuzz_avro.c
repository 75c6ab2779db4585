/* An Avro schema on one line, and then a record that it wrote. */
#include "format/avro/anything.h"
#include "format/avro/from_connect.h"
#include "format/avro/reader.h"
#include "format/avro/writer.h"
#include "format/record/workspace.h"
#include "fuzz.h"

static void read_and_write(const struct avro_type *type, const struct avro_mapping *mapping,
                           struct slice bytes, struct weir_workspace *workspace)
{
    struct weir_error err = {0};
    const struct avro_reader *reader = avro_reader_plan(type, mapping, 1, workspace, &err);
    struct buffer written = {0};
    struct weir_datum value;

    if (!reader || !reader->schema || !avro_read(reader, bytes, workspace, &value, &err)) {
        return;
    }
    const struct avro_writer *writer =
        avro_writer_plan(reader->schema, type, mapping, false, workspace, &err);

    (void)!(writer && avro_write(writer, &value, &written, &err));
    (void)!avro_from_connect(reader->schema, mapping, &written, &err);
    buffer_free(&written);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static const struct avro_mapping mappings[] = {
        {.keeps_metadata = true},
        {.is_enhanced = true, .scrubs_names = true, .keeps_optional_nulls = true},
    };
    struct slice bytes = {data, size};
    struct weir_workspace *workspace = workspace_create();
    struct slice text = fuzz_take_until(&bytes, '\n', workspace_arena(workspace));
    struct avro_schema schema = {0};
    struct weir_error err = {0};
    struct weir_datum value;

    if (avro_schema_parse(&schema, text, &err)) {
        for (size_t i = 0; i < COUNT_OF(mappings); i++) {
            read_and_write(schema.root, &mappings[i], bytes, workspace);
        }
    }
    (void)!avro_read_anything(bytes, workspace, &value, &err);
    avro_schema_free(&schema);
    workspace_destroy(workspace);
    return 0;
}
