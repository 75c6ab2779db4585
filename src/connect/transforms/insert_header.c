/* InsertHeader: adds one header, with a fixed value. */
#include <stdlib.h>

#include "connect/transforms/support.h"
#include "format/record/literal.h"
#include "format/record/workspace.h"

struct insert_header_config {
    const char *name;
    const char *literal;
};

struct insertion {
    struct weir_workspace *home; /* Of the header's value. Its one batch never ends. */
    struct weir_header header;
};

static const struct weir_option options[] = {
    {.name = "header",
     .type = WEIR_STRING,
     .offset = offsetof(struct insert_header_config, name),
     .required = true,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The new header's name."},
    {.name = "value.literal",
     .type = WEIR_STRING,
     .offset = offsetof(struct insert_header_config, literal),
     .required = true,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "Its value. The type is guessed from the text, so 007 is the number 7."},
    {0},
};

static void close_insertion(void *transform)
{
    workspace_destroy(((struct insertion *)transform)->home);
    free(transform);
}

static void *open_insertion(const void *config, struct weir_error *err)
{
    const struct insert_header_config *wanted = config;
    struct insertion *insertion = memory_alloc(1, sizeof *insertion);
    struct weir_header *header = &insertion->header;

    insertion->home = workspace_create();
    header->name = wanted->name;
    if (!literal_parse(slice_of(wanted->literal), insertion->home, &header->schema,
                       &header->value)) {
        failure_set(err, CONFIG_EXCEPTION, "value.literal is nested more than %d deep",
                    DATUM_MAX_DEPTH);
        close_insertion(insertion);
        return NULL;
    }
    return insertion;
}

static enum weir_verdict apply(void *transform, struct weir_record *record,
                               struct weir_workspace *workspace, struct weir_error *err)
{
    const struct insertion *insertion = transform;
    struct weir_header *header = record_add_headers(record, 1, workspace);
    void **schema = workspace->memo(workspace, insertion, NULL, 0);

    (void)err;
    if (!*schema) {
        *schema = (void *)workspace->keep_schema(workspace, insertion->header.schema);
    }
    *header = insertion->header;
    header->schema = *schema;
    return WEIR_KEEP;
}

const struct weir_transform insert_header = {
    .about = TRANSFORM_CLASS("InsertHeader", options, sizeof(struct insert_header_config)),
    .open = open_insertion,
    .apply = apply,
    .close = close_insertion,
};
