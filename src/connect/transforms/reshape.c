#include "connect/transforms/reshape.h"

#include "format/record/workspace.h"

void reshape_add(struct reshape_draft *draft, const char *name, const struct weir_schema *schema,
                 struct reshape_step step)
{
    struct arena *arena = workspace_arena(draft->operand->workspace);
    size_t index = draft->schema.field_count++;

    draft->fields = arena_extend(arena, draft->fields, index, sizeof *draft->fields);
    draft->steps = arena_extend(arena, draft->steps, index, sizeof *draft->steps);
    draft->fields[index] = (struct weir_field){name, schema};
    draft->steps[index] = step;
    draft->schema.fields = draft->fields;
}

void reshape_keep(struct reshape_draft *draft, const struct weir_schema *input, size_t index,
                  int action)
{
    reshape_add(draft, input->fields[index].name, input->fields[index].schema,
                (struct reshape_step){index, action});
}

static struct reshape *make_plan(const struct reshaper *reshaper, void *transform,
                                 const struct weir_schema *input, const struct operand *operand)
{
    struct weir_workspace *workspace = operand->workspace;
    struct reshape_draft draft = {.schema = schema_draft_like(input, WEIR_DATUM_STRUCT),
                                  .operand = operand};

    if (input->type != WEIR_DATUM_STRUCT) {
        failure_set(operand->err, DATA_EXCEPTION, "Cannot list fields on non-struct type");
        return NULL;
    }
    const struct weir_schema *schema = reshaper->plan(transform, input, &draft)
                                           ? schema_build(workspace, &draft.schema, operand->err)
                                           : NULL;

    if (!schema) {
        return NULL;
    }
    size_t size = schema->field_count * sizeof *draft.steps;
    struct reshape *plan = workspace->allocate_kept(workspace, 1, sizeof *plan + size);

    plan->schema = schema;
    if (draft.steps) {
        memcpy(plan->steps, draft.steps, size);
    }
    return plan;
}

const struct reshape *reshape_plan(const struct reshaper *reshaper, void *transform,
                                   const struct weir_schema *input, const struct operand *operand)
{
    void **slot = operand_memo(operand, transform, input);

    if (!*slot) {
        *slot = make_plan(reshaper, transform, input, operand);
    }
    return *slot;
}

struct weir_datum *reshape_fields(const struct reshaper *reshaper, void *transform,
                                  const struct reshape *plan, const struct weir_datum *input,
                                  bool use_defaults, const struct operand *operand)
{
    const struct weir_field *old_fields = input->structure.schema->fields;
    struct weir_datum *fields =
        operand_allocate(operand, plan->schema->field_count, sizeof *fields);

    for (size_t i = 0; i < plan->schema->field_count; i++) {
        const struct weir_field *field = &plan->schema->fields[i];
        struct reshape_step step = plan->steps[i];

        if (step.source == NO_FIELD) {
            continue;
        }
        fields[i] = *datum_field(input, step.source, use_defaults);
        if (step.action && !reshaper->act(transform, step.action, old_fields[step.source].schema,
                                          &fields[i], operand)) {
            return NULL;
        }
        if (!schema_validate(field->schema, &fields[i], field->name, operand->err)) {
            return NULL;
        }
    }
    return fields;
}

bool reshape_operand(const struct reshaper *reshaper, void *transform, bool use_defaults,
                     const struct operand *operand)
{
    if (!operand_has_fields(operand, reshaper->purpose)) {
        return false;
    }
    const struct reshape *plan =
        reshape_plan(reshaper, transform, operand->datum->structure.schema, operand);
    const struct weir_datum *fields =
        plan ? reshape_fields(reshaper, transform, plan, operand->datum, use_defaults, operand)
             : NULL;

    if (fields) {
        *operand->schema = plan->schema;
        *operand->datum = datum_struct(plan->schema, fields);
    }
    return fields != NULL;
}
