#include "expr/extensions.h"

#include <assert.h>

#include "base/plugin_error.h"
#include "base/text.h"
#include "data/floating.h"
#include "expr/cast.h"
#include "expr/functions/family.h"
#include "weir_function.h"

static_assert((int)WEIR_MAX_PARAMETERS <= (int)FUNCTION_MAX_PARAMETERS,
              "A table's entry holds them all.");
static_assert((int)WEIR_TYPE_BOOLEAN == (int)TYPE_BOOLEAN &&
                  (int)WEIR_TYPE_JSONB == (int)TYPE_JSONB,
              "Both list the simple types in one order.");

static const struct extension *extensions;

struct invocation {
    struct weir_call public;
    struct arena *arena;
    struct weir_scalar result;
    struct weir_error err;
};

/* The operator's state, which leads to the plugin's. */
struct held_state {
    const struct aggregate_call *call;
    void *bytes;
};

static void *allocate(struct weir_call *call, size_t size)
{
    return arena_alloc(((struct invocation *)call)->arena, 1, size);
}

/* The error's texts are long, so only their starts are cleared. */
static void start_invocation(struct invocation *out, struct arena *arena)
{
    out->public.allocate = allocate;
    out->arena = arena;
    out->result = (struct weir_scalar){0};
    out->err.retriable = false;
    out->err.message[0] = '\0';
    out->err.cause[0] = '\0';
    out->err.hint[0] = '\0';
}

static bool is_held_as_integer(const struct type *type)
{
    return type->id == TYPE_BOOLEAN || type_is_integer(type);
}

static struct weir_scalar export_value(const struct type *type, const struct value *value,
                                       struct arena *arena)
{
    struct slice bytes = value_slice(value);

    if (value_is_null(value)) {
        return (struct weir_scalar){.is_null = true};
    }
    if (is_held_as_integer(type) || type_is_float(type)) {
        return type_is_float(type) ? (struct weir_scalar){.real = value->real}
                                   : (struct weir_scalar){.integer = value->integer};
    }
    if (type->id != TYPE_BYTEA && !type_is_string(type)) {
        struct buffer *text = workbench_text();

        value_print(type, value, text);
        bytes = arena_copy(arena, buffer_slice(text));
    }
    return (struct weir_scalar){.bytes = {bytes.data, bytes.length}};
}

/* Nothing that a plugin gives is trusted to be a value of its type. */
static bool import_result(struct invocation *invocation, bool succeeded, const struct type *type,
                          struct value *out, struct error *err)
{
    const struct weir_scalar *result = &invocation->result;
    struct slice bytes = {result->bytes.data, result->bytes.length};

    invocation->err.retriable = false;
    *out = (struct value){0};
    if (!plugin_error_unless(succeeded, &invocation->err, ERROR_DATA, err) || result->is_null) {
        return succeeded;
    }
    if (is_held_as_integer(type)) {
        *out = value_integer(type->id == TYPE_BOOLEAN ? result->integer != 0 : result->integer);
        return type_holds_integer(type, out->integer) ||
               fail_out_of_range(type_base_name(type), err);
    }
    if (type_is_float(type)) {
        *out = floating_value(type->id == TYPE_REAL ? (float)result->real : result->real);
        return true;
    }
    if (bytes.length > VALUE_MAX_LENGTH ||
        (type->id != TYPE_BYTEA && bytes.length &&
         (!text_is_utf8(bytes) || memchr(bytes.data, 0, bytes.length)))) {
        error_set(err, ERROR_DATA,
                  "a plugin's result is longer than 1 GB, or is not text in UTF-8");
        return false;
    }
    struct value copy = value_bytes(arena_copy(invocation->arena, bytes));

    return cast_value(type->id == TYPE_BYTEA ? type : type_simple(TYPE_TEXT), type, &copy,
                      invocation->arena, out, err);
}

static bool evaluate(const struct call *call, struct value *out)
{
    const struct weir_function *function = call->expr->function->origin;
    struct weir_scalar arguments[WEIR_MAX_PARAMETERS];
    struct invocation invocation;

    for (size_t i = 0; i < call_count(call); i++) {
        arguments[i] = export_value(call_type(call, i), &call->arguments[i], call->arena);
    }
    start_invocation(&invocation, call->arena);
    bool succeeded =
        function->evaluate(&invocation.public, arguments, &invocation.result, &invocation.err);

    return import_result(&invocation, succeeded, call->expr->type, out, call->err);
}

static const struct weir_aggregate *aggregate_of(const struct aggregate_call *call)
{
    const char *extension = (const char *)call->function - offsetof(struct extension, aggregate);

    return ((const struct extension *)extension)->function.origin;
}

static void start_state(void *state, const struct aggregate_call *call, struct arena *arena)
{
    *(struct held_state *)state =
        (struct held_state){call, arena_alloc(arena, 1, aggregate_of(call)->state_size)};
}

static void add_row(void *untyped, const struct value *record, int64_t weight, struct arena *arena)
{
    const struct held_state *state = untyped;
    const struct type *type = state->call->argument->type;
    struct decoder fields = {.rest = value_slice(record)};
    struct weir_scalar arguments[WEIR_MAX_PARAMETERS];
    struct arena scratch = {0};

    (void)arena;
    for (size_t i = 0; i < type->field_count; i++) {
        struct value field;

        value_decode(&fields, &field);
        arguments[i] = export_value(type->fields[i].type, &field, &scratch);
    }
    aggregate_of(state->call)->add(state->bytes, arguments, weight);
    arena_free(&scratch);
}

static bool finish(const void *untyped, int64_t count, struct arena *arena, struct value *out,
                   struct error *err)
{
    const struct held_state *state = untyped;
    struct invocation invocation;

    start_invocation(&invocation, arena);
    bool succeeded =
        aggregate_of(state->call)
            ->finish(&invocation.public, state->bytes, count, &invocation.result, &invocation.err);

    return import_result(&invocation, succeeded, state->call->type, out, err);
}

static void encode_state(const void *untyped, struct buffer *out)
{
    const struct held_state *state = untyped;

    buffer_append_sized(out, (struct slice){state->bytes, aggregate_of(state->call)->state_size});
}

static void decode_state(void *untyped, struct decoder *decoder, struct arena *arena)
{
    const struct held_state *state = untyped;
    struct slice bytes = decode_sized(decoder);

    (void)arena;
    if (bytes.length == aggregate_of(state->call)->state_size) {
        memcpy(state->bytes, bytes.data, bytes.length);
    } else {
        decoder->failed = true;
    }
}

static bool replay(const struct aggregate_call *call, const struct value *values, size_t count,
                   struct arena *arena, struct value *out, struct error *err)
{
    struct held_state state;

    start_state(&state, call, arena);
    for (size_t i = 0; i < count; i++) {
        add_row(&state, &values[i], 1, arena);
    }
    return finish(&state, (int64_t)count, arena, out, err);
}

static bool is_simple_type(enum weir_type_id id)
{
    return id >= WEIR_TYPE_BOOLEAN && id <= WEIR_TYPE_JSONB;
}

static bool refuse(const char *name, const char *problem, struct error *err)
{
    error_set(err, ERROR_CONFIG, "function \"%s\" %s", name ? name : "", problem);
    error_hint(err, "See weir_function.h, and keep one copy of the plugin in plugin.path.");
    return false;
}

static bool check_signature(const struct weir_signature *signature, bool is_aggregate,
                            struct function *out, struct error *err)
{
    const char *name = signature->name;
    bool has_types =
        is_simple_type(signature->result) && (!is_aggregate || signature->parameters[0]);

    if (!name || !name[0] || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] ||
        !signature->version) {
        return refuse(name, "needs a version, and a name of small letters, digits and underscores",
                      err);
    }
    for (size_t i = 0; i < WEIR_MAX_PARAMETERS && signature->parameters[i]; i++) {
        has_types = has_types && is_simple_type(signature->parameters[i]);
        out->parameters[i] = (enum type_id)signature->parameters[i];
    }
    for (const struct extension *other = extensions; other; other = other->next) {
        if (strcmp(other->function.name, name) == 0 &&
            (is_aggregate || other->aggregate.name ||
             memcmp(other->function.parameters, out->parameters, sizeof out->parameters) == 0)) {
            return refuse(name, "is defined twice", err);
        }
    }
    return has_types || refuse(name, "lacks a type, or has one that a plugin cannot use", err);
}

/* The signature is the first member of a function and of an aggregate. */
static const char *version_of(const struct function *function)
{
    const struct weir_signature *signature = function->origin;

    return signature->version;
}

static bool add(const struct weir_signature *signature, struct extension extension,
                struct error *err)
{
    extension.function.name = signature->name;
    extension.function.result = (enum type_id)signature->result;
    extension.function.origin = signature;
    extension.function.edition = version_of;
    extension.doc = signature->doc ? signature->doc : "";
    extension.next = extensions;
    if (!check_signature(signature, extension.aggregate.add != NULL, &extension.function, err)) {
        return false;
    }
    extensions = memcpy(memory_alloc(1, sizeof extension), &extension, sizeof extension);
    return true;
}

static bool add_aggregate(const struct weir_aggregate *given, struct error *err)
{
    struct aggregate_function aggregate = {
        .name = given->signature.name,
        .kind = given->is_reversible ? AGGREGATE_ACCUMULATED : AGGREGATE_COLLECTED,
        .state_size = sizeof(struct held_state),
        .start = start_state,
        .add = add_row,
        .result = finish,
        .encode = encode_state,
        .decode = decode_state,
        .collect = replay,
    };

    if (!given->add || !given->finish || !given->state_size ||
        given->state_size > WEIR_MAX_STATE_SIZE) {
        return refuse(aggregate.name, "needs add, finish and a state of up to 64 KB", err);
    }
    return add(&given->signature,
               (struct extension){.function = function_whole_record, .aggregate = aggregate}, err);
}

bool extensions_add(const struct weir_functions *plugin, struct error *err)
{
    if (plugin->abi_version == 0 || plugin->abi_version > WEIR_FUNCTION_ABI_VERSION) {
        error_set(err, ERROR_CONFIG, "its functions have ABI version %u, and this release has %d",
                  plugin->abi_version, WEIR_FUNCTION_ABI_VERSION);
        error_hint(err, "Build it with this release's weir_function.h.");
        return false;
    }
    for (size_t i = 0; plugin->functions && plugin->functions[i]; i++) {
        const struct weir_function *given = plugin->functions[i];
        struct extension extension = {
            .function = {.eval = evaluate, .accepts_null = given->accepts_null}};

        if (!(given->evaluate ? add(&given->signature, extension, err)
                              : refuse(given->signature.name, "needs evaluate", err))) {
            return false;
        }
    }
    for (size_t i = 0; plugin->aggregates && plugin->aggregates[i]; i++) {
        if (!add_aggregate(plugin->aggregates[i], err)) {
            return false;
        }
    }
    return true;
}

const struct extension *extensions_first(void)
{
    return extensions;
}

const struct extension *extensions_find(const char *name)
{
    const struct extension *extension = extensions;

    while (extension && strcmp(extension->function.name, name) != 0) {
        extension = extension->next;
    }
    return extension;
}
