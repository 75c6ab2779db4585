/* fields.h - a pass's rows as Connect's structs, typed as Confluent's connector types them. */
#pragma once

#include "jdbc/source/pass.h"

struct fields {
    const struct pass *pass;
    struct weir_schema draft;
    const struct weir_schema *schema; /* Kept, or NULL. It counts for one batch. */
    struct field_plan *plans;         /* One for each of the draft's fields. */
    int64_t ticks_per_second;         /* Of a timestamp that is not Connect's. */
    bool is_julian;
    bool spells_timestamps;
};

/* The result lives in the pass's arena. A column of a type that Java's driver lacks is left out. */
void fields_plan(struct fields *fields, struct pass *pass);
/* The struct lasts for the batch, and may point into the row. */
MUST_CHECK bool fields_convert(struct fields *fields, const struct weir_value *row,
                               struct weir_workspace *workspace, struct weir_datum *out,
                               struct jdbc_error *err);
