/* AVRO: a schema's id, and then Avro's binary form. Schemas go by way of Connect's, as in ksqlDB.
 */
#include "format/serde/avro.h"

#include <assert.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/plugin_error.h"
#include "format/avro/from_connect.h"
#include "format/avro/reader.h"
#include "format/avro/writer.h"
#include "format/record/decimal.h"
#include "format/record/kept_schema.h"
#include "format/record/workspace.h"
#include "format/serde/datums.h"
#include "format/serde/format.h"
#include "format/serde/json_values.h"
#include "format/serde/registered.h"

enum {
    REFUSAL_MS = 5000 /* For so long, a schema that was refused is not asked about again. */
};

static const char default_name[] = "io.confluent.ksql.avro_schemas.KsqlDataSourceSchema";
static const struct avro_mapping mapping = {.keeps_optional_nulls = true};

struct reading_plan {
    const struct avro_reader *reader; /* NULL until it is known. */
    struct error refusal;
    int64_t refused_until_ms;
};

struct avro_state {
    struct arena arena;
    const struct type *type; /* Of the one column that stands alone, or a struct of them all. */
    struct avro_decoder decoder;

    struct weir_workspace *writing; /* It never ends a batch, so that these stay. */
    const struct weir_schema *schema;
    const struct avro_writer *writer;
    int32_t id;
};

static bool is_alone(const struct serde_spec *spec)
{
    return spec->is_unwrapped && spec->column_count == 1;
}

static const struct type *type_of(const struct serde_spec *spec, struct arena *arena)
{
    return is_alone(spec) ? spec->columns[0].type
                          : json_row_type(spec->columns, spec->column_count, arena);
}

/* Schemas */

static const struct avro_reader *plan_reader(const struct registry_schema *found,
                                             struct avro_schema *parsed,
                                             struct weir_workspace *workspace, enum error_code code,
                                             struct error *err)
{
    struct weir_error failure = {0};
    bool is_parsed = strcmp(found->format, "AVRO") == 0 ||
                     FAIL_DATA(&failure, "it is %s, and not Avro", found->format);

    for (size_t i = 0; is_parsed && i < found->text_count; i++) {
        is_parsed = avro_schema_parse(parsed, found->texts[i], &failure);
    }
    const struct avro_reader *reader =
        is_parsed ? avro_reader_plan(parsed->root, &mapping, 0, workspace, &failure) : NULL;

    return plugin_error_unless(reader != NULL, &failure, code, err) ? reader : NULL;
}

/* Appends the text of the schema that ksqlDB would register. */
static const struct weir_schema *derive_schema(const struct serde_spec *spec,
                                               const struct type *type,
                                               struct weir_workspace *workspace,
                                               struct avro_schema *parsed, struct buffer *text,
                                               struct error *err)
{
    const struct weir_schema *schema = datums_schema_of(
        type, spec->schema_name ? spec->schema_name : default_name, workspace, err);
    struct weir_error failure = {0};

    if (schema && !(avro_from_connect(schema, &mapping, text, &failure) &&
                    avro_schema_parse(parsed, buffer_slice(text), &failure))) {
        plugin_error_import(&failure, ERROR_INVALID, err);
        error_context(err, "Schema is not compatible with Avro");
        return NULL;
    }
    return schema;
}

static bool check_avro(const struct serde_spec *spec, struct error *err)
{
    struct weir_workspace *workspace = workspace_create();
    struct avro_schema parsed = {0};
    struct buffer text = {0};
    bool is_valid =
        format_check_map_keys(spec, err) &&
        (spec->schema_id || derive_schema(spec, type_of(spec, workspace_arena(workspace)),
                                          workspace, &parsed, &text, err));

    buffer_free(&text);
    avro_schema_free(&parsed);
    workspace_destroy(workspace);
    return is_valid;
}

static bool infer_avro(struct serde_spec *spec, const struct registry_settings *settings,
                       struct arena *arena, struct error *err)
{
    struct registry *registry = registry_open(settings);
    struct weir_workspace *workspace = workspace_create();
    struct avro_schema parsed = {0};
    struct registry_schema found;
    const struct avro_reader *reader =
        registered_fetch(registry, spec, "AVRO", &found, err)
            ? plan_reader(&found, &parsed, workspace, ERROR_INVALID, err)
            : NULL;
    const struct type *type =
        reader ? datums_type_of(reader->schema, spec->schema_id != 0, arena) : NULL;

    if (reader && !type) {
        error_set(err, ERROR_INVALID, "no column type suits the schema of topic \"%s\"",
                  spec->topic);
    }
    avro_schema_free(&parsed);
    workspace_destroy(workspace);
    registry_close(registry);
    return type && registered_set_columns(spec, type, arena, err);
}

static void open_avro(struct serde *serde)
{
    struct avro_state *state = memory_alloc(1, sizeof *state);

    state->type = type_of(serde->spec, &state->arena);
    state->decoder.registry = serde->registry ? registry_open(serde->registry) : NULL;
    state->decoder.workspace = workspace_create();
    state->writing = workspace_create();
    serde->state = state;
}

static void close_avro(struct serde *serde)
{
    struct avro_state *state = serde->state;

    if (state->decoder.registry) {
        registry_close(state->decoder.registry);
    }
    workspace_destroy(state->decoder.workspace);
    workspace_destroy(state->writing);
    arena_free(&state->arena);
    free(state);
}

/* Reading */

static const struct avro_reader *find_reader(struct avro_decoder *decoder, int32_t id,
                                             struct error *err)
{
    struct weir_workspace *workspace = decoder->workspace;
    void **slot = workspace->memo(workspace, decoder, &id, sizeof id);
    struct reading_plan *plan =
        *slot ? *slot : workspace->allocate_kept(workspace, 1, sizeof *plan);

    *slot = plan;
    if (!plan->reader && clock_steady_ms() >= plan->refused_until_ms) {
        struct weir_error failure = {0};
        struct registry_schema found;
        struct avro_schema parsed = {0};

        if (plugin_error_unless(registry_fetch(decoder->registry, id, &found, &failure), &failure,
                                ERROR_DATA, &plan->refusal)) {
            plan->reader = plan_reader(&found, &parsed, workspace, ERROR_DATA, &plan->refusal);
        }
        plan->refused_until_ms =
            plan->refusal.code == ERROR_DATA ? clock_steady_ms() + REFUSAL_MS : 0;
        avro_schema_free(&parsed);
    }
    if (!plan->reader) {
        *err = plan->refusal;
        error_context(err, "schema %d", id);
    }
    return plan->reader;
}

bool avro_decode(struct avro_decoder *decoder, struct slice bytes,
                 const struct weir_schema **schema, struct weir_datum *out, struct error *err)
{
    struct weir_error failure;
    int32_t id;

    workspace_end_batch(decoder->workspace);
    const struct avro_reader *reader =
        registered_take_id(&bytes, &id, err) ? find_reader(decoder, id, err) : NULL;

    if (!reader) {
        return false;
    }
    *schema = reader->schema;
    if (reader->kind == AVRO_BYTES) {
        /* Bytes that stand alone have no length before them. */
        *out = schema_logical(*schema) ? decimal_from_bytes(bytes, kept_schema(*schema)->scale)
                                       : datum_bytes(bytes);
        return true;
    }
    return plugin_error_unless(avro_read(reader, bytes, decoder->workspace, out, &failure),
                               &failure, ERROR_DATA, err);
}

static bool read_avro(struct serde *serde, struct slice bytes, struct arena *arena,
                      struct value *values, bool *is_null, struct error *err)
{
    struct avro_state *state = serde->state;
    struct weir_workspace *workspace = state->decoder.workspace;
    const struct weir_schema *schema;
    struct weir_datum datum;

    if (!state->decoder.registry) {
        error_set(err, ERROR_UNAVAILABLE, "the format AVRO needs a schema registry");
        error_hint(err, "Set ksql.schema.registry.url, and restart Weir.");
        return false;
    }
    if (!avro_decode(&state->decoder, bytes, &schema, &datum, err)) {
        return false;
    }
    if (is_alone(serde->spec)) {
        return datums_to_value(state->type, schema, &datum, workspace, arena, values, err);
    }
    *is_null = datum_is_null(&datum);
    return *is_null || datums_to_fields(state->type, &datum, workspace, arena, values, err);
}

/* Writing */

static bool take_registered_schema(struct serde *serde, struct avro_schema *parsed,
                                   struct error *err)
{
    struct avro_state *state = serde->state;
    struct registry_schema found;
    const struct avro_reader *reader =
        registered_fetch(state->decoder.registry, serde->spec, "AVRO", &found, err)
            ? plan_reader(&found, parsed, state->writing, ERROR_INVALID, err)
            : NULL;

    if (!reader) {
        return false;
    }
    state->id = serde->spec->schema_id;
    state->schema = reader->schema;
    if (!datums_check_fit(state->type, state->schema, state->writing, err)) {
        error_context(err, "the columns do not fit schema %d", state->id);
        return false;
    }
    return true;
}

static bool register_own_schema(struct serde *serde, struct avro_schema *parsed, struct error *err)
{
    struct avro_state *state = serde->state;
    struct buffer text = {0};

    state->schema = derive_schema(serde->spec, state->type, state->writing, parsed, &text, err);
    bool is_registered =
        state->schema && registered_add(state->decoder.registry, serde->spec, "AVRO",
                                        buffer_slice(&text), &state->id, err);

    buffer_free(&text);
    return is_registered;
}

static bool prepare_avro(struct serde *serde, struct error *err)
{
    struct avro_state *state = serde->state;
    struct avro_schema parsed = {0};
    struct weir_error failure = {0};

    if (!state->writer && (serde->spec->schema_id ? take_registered_schema
                                                  : register_own_schema)(serde, &parsed, err)) {
        state->writer =
            avro_writer_plan(state->schema, parsed.root, &mapping, false, state->writing, &failure);
        plugin_error_unless(state->writer != NULL, &failure, ERROR_INVALID, err);
    }
    avro_schema_free(&parsed);
    return state->writer != NULL;
}

static bool write_avro(struct serde *serde, const struct value *values, struct buffer *out,
                       struct error *err)
{
    struct avro_state *state = serde->state;
    struct weir_error failure;
    struct weir_datum datum;

    assert(state->writer);
    arena_reset(workspace_arena(state->writing));
    if (!(is_alone(serde->spec) ? datums_from_value : datums_from_fields)(
            state->type, state->schema, values, state->writing, &datum, err)) {
        return false;
    }
    buffer_append_big_endian(out, (uint32_t)state->id, REGISTERED_HEAD_BYTES);
    if (state->schema->type == WEIR_DATUM_BYTES && !state->schema->optional &&
        !avro_connect_parameter(state->schema, AVRO_FIXED_SIZE)) {
        buffer_append_slice(out, datum_slice(&datum));
        return true;
    }
    return plugin_error_unless(avro_write(state->writer, &datum, out, &failure), &failure,
                               ERROR_DATA, err);
}

const struct format avro_format = {
    .name = "AVRO",
    .can_wrap = true,
    .can_unwrap = true,
    .check = check_avro,
    .infer = infer_avro,
    .open = open_avro,
    .close = close_avro,
    .read = read_avro,
    .prepare_writing = prepare_avro,
    .write = write_avro,
};
