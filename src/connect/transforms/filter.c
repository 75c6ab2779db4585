/* Filter: drops every record that it is given. A predicate chooses those. */
#include "connect/transforms/support.h"

static enum weir_verdict apply(void *transform, struct weir_record *record,
                               struct weir_workspace *workspace, struct weir_error *err)
{
    (void)transform, (void)record, (void)workspace, (void)err;
    return WEIR_DROP;
}

const struct weir_transform filter_records = {
    .about = TRANSFORM_CLASS("Filter", NULL, 0),
    .apply = apply,
};
