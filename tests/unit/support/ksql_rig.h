/*
 * ksql_rig.h - binds and evaluates expressions in ksqlDB's dialect, for tests.
 *
 * The columns NO_INT, NO_STRING and NO_BOOLEAN are NULL, ROWTIME is 86400000, and X is what
 * the caller says. The type POINT is a struct of two doubles.
 */
#pragma once

#include "plan/ksql/typing.h"

/*
 * `expected` is the value as clients see it, with ' for each ", and then perhaps " :: " and the
 * type. Or it is "refused: " or "failed: ", and a part of the message.
 */
struct ksql_example {
    const char *text;
    const char *expected;
};

enum {
    KSQL_RIG_X = 4,
    KSQL_RIG_WIDTH,
};

struct ksql_rig {
    struct arena arena;
    struct ksql_scope scope;
    const struct type *x_type;
    struct value row[KSQL_RIG_WIDTH];
    struct error err;
};

void ksql_rig_start(struct ksql_rig *rig);
/* NULL on failure. */
const struct sql_expr *ksql_rig_parse(struct ksql_rig *rig, const char *text);
const char *ksql_rig_show(struct ksql_rig *rig, const struct type *type, const struct value *value);
/* What the text gives, in the form of `expected`, with its type. */
const char *ksql_rig_run(struct ksql_rig *rig, const char *text);
/* Prints the difference if there is one. */
bool ksql_rig_matches(const char *text, const char *outcome, const char *expected);
/* Fails the test after trying all of them, if any differs. `properties` may be NULL. */
void ksql_rig_check(const struct ksql_example *examples, size_t count, json_t *properties);
