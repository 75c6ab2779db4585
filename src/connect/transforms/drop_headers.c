/* DropHeaders: removes every header that has one of some names. */
#include "connect/transforms/support.h"

struct drop_config {
    struct weir_list headers;
};

static const struct weir_option options[] = {
    {.name = "headers",
     .type = WEIR_LIST,
     .required = true,
     .check = option_check_list,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The names of the headers to remove."},
    {0},
};

static enum weir_verdict apply(void *transform, struct weir_record *record,
                               struct weir_workspace *workspace, struct weir_error *err)
{
    const struct drop_config *config = transform;
    struct weir_header *kept = workspace->allocate(workspace, record->header_count, sizeof *kept);
    size_t count = 0;

    (void)err;
    for (size_t i = 0; i < record->header_count; i++) {
        if (!option_list_has(config->headers, slice_of(record->headers[i].name))) {
            kept[count++] = record->headers[i];
        }
    }
    record->headers = kept;
    record->header_count = count;
    return WEIR_KEEP;
}

const struct weir_transform drop_headers = {
    .about = TRANSFORM_CLASS("DropHeaders", options, sizeof(struct drop_config)),
    .apply = apply,
};
