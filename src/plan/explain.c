#include "plan/explain.h"

void plan_explain(const struct plan *plan, struct buffer *out)
{
    plan_describe(plan, out);
}
