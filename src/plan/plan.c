#include "plan/plan.h"

#include "plan/binder.h"
#include "plan/operators.h"
#include "plan/view_key.h"

const struct plan *plan_view(const struct sql_statement *statement,
                             const struct plan_resolver *resolver, struct arena *arena,
                             struct error *err)
{
    struct plan *plan = arena_alloc(arena, 1, sizeof *plan);
    struct query query;

    if (!bind_query(statement->query, resolver, arena, &query, err)) {
        return NULL;
    }
    if (statement->primary_key_count && !view_key_bind(&query, statement, arena, &plan->key, err)) {
        return NULL;
    }
    plan->has_key = statement->primary_key_count || view_key_derive(&query, arena, &plan->key);
    plan->root = build_operators(&query, arena);
    plan->columns = query.columns;
    plan->column_count = query.outputs.count;
    plan->tables = query.tables;
    plan->table_count = query.table_count;
    return plan;
}
