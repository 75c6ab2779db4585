/* Functions that choose among their arguments. */
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"

static bool first_present(const struct call *call, struct value *out)
{
    for (size_t i = 0; i < call_count(call) && value_is_null(out); i++) {
        *out = call->arguments[i];
    }
    return true;
}

static bool null_if(const struct call *call, struct value *out)
{
    if (!ksql_equal(call->expr->type, &call->arguments[0], &call->arguments[1])) {
        *out = call->arguments[0];
    }
    return true;
}

const struct routine null_routines[] = {
    {.name = "AS_VALUE",
     .doc = "Its argument, so that a key column can be copied into the value.",
     .takes = "T key",
     .gives = "T",
     .eval = first_present},
    {.name = "COALESCE",
     .doc = "The first argument that is not NULL.",
     .takes = "T value, T... others",
     .gives = "T",
     .eval = first_present,
     .accepts_null = true},
    {.name = "IFNULL",
     .doc = "The value, or the fallback if it is NULL.",
     .takes = "T value, T fallback",
     .optional = 1,
     .gives = "T",
     .eval = first_present,
     .accepts_null = true},
    {.name = "NULLIF",
     .doc = "The value, or NULL if it equals the other.",
     .takes = "T value, T other",
     .gives = "T",
     .eval = null_if,
     .accepts_null = true},
    {0},
};
