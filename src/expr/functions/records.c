/* ROW(...), and what looks into one. */
#include "data/container.h"
#include "expr/functions/family.h"

static bool build(const struct call *call, struct value *out)
{
    struct buffer *fields = workbench_text();

    row_encode(call->arguments, call_count(call), fields);
    return call_return_copy(call, fields, out);
}

static bool field(const struct call *call, struct value *out)
{
    struct decoder fields = {.rest = call_slice(call, 0)};

    for (int64_t i = 0; i <= call_integer(call, 1); i++) {
        value_decode(&fields, out);
    }
    return true;
}

/* The variant says whether every field must be NULL, or none. */
static bool test_fields(const struct call *call, struct value *out)
{
    struct decoder fields = {.rest = call_slice(call, 0)};
    bool wants_nulls = call_variant(call);
    bool holds = wants_nulls || !value_is_null(&call->arguments[0]);

    for (struct value value; holds && fields.rest.length;) {
        value_decode(&fields, &value);
        holds = value_is_null(&value) == wants_nulls;
    }
    *out = value_integer(holds);
    return true;
}

const struct function function_record = {
    .name = "row", .eval = build, .accepts_null = true, .never_fails = true};
const struct function function_whole_record = {
    .name = "whole row", .eval = build, .never_fails = true};
const struct function function_field = {.name = "field", .eval = field, .never_fails = true};
const struct function function_record_is_null = {.name = "has only nulls",
                                                 .eval = test_fields,
                                                 .variant = true,
                                                 .accepts_null = true,
                                                 .never_fails = true};
const struct function function_record_is_not_null = {
    .name = "has no nulls", .eval = test_fields, .accepts_null = true, .never_fails = true};
