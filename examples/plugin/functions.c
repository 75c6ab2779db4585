/*
 * A function and two aggregates for views.
 *
 *     cc -shared -fPIC -I connectors examples/plugin/functions.c -o plugins/functions.so
 */
#include <stdio.h>
#include <string.h>

#include "weir_function.h"

/* mask_email('ada@example.com') is 'a***@example.com'. */
static bool mask_email(struct weir_call *call, const struct weir_scalar *arguments,
                       struct weir_scalar *result, struct weir_error *err)
{
    struct weir_bytes email = arguments[0].bytes;
    const char *at = email.length ? memchr(email.data, '@', email.length) : NULL;
    int kept = 1;

    if (!at || at == email.data) {
        snprintf(err->message, sizeof err->message, "mask_email is given text that is no address");
        return false;
    }
    while ((email.data[kept] & 0xc0) == 0x80) { /* The rest of a character in UTF-8. */
        kept++;
    }
    size_t room = email.length + sizeof "***";
    char *masked = call->allocate(call, room);

    result->bytes.data = masked;
    result->bytes.length = (size_t)snprintf(masked, room, "%.*s***%.*s", kept, email.data,
                                            (int)(email.data + email.length - at), at);
    return true;
}

/* weighted_avg(value, weight). Its sums are exact, so a row can be taken back. */
struct weighted_sums {
    __int128 products;
    __int128 weights;
};

static void add_weighted(void *state, const struct weir_scalar *arguments, int64_t weight)
{
    struct weighted_sums *sums = state;

    sums->products += (__int128)arguments[0].integer * arguments[1].integer * weight;
    sums->weights += (__int128)arguments[1].integer * weight;
}

static bool finish_weighted(struct weir_call *call, const void *state, int64_t count,
                            struct weir_scalar *result, struct weir_error *err)
{
    const struct weighted_sums *sums = state;

    (void)call;
    (void)count;
    (void)err;
    result->is_null = sums->weights == 0;
    result->real = result->is_null ? 0 : (double)sums->products / (double)sums->weights;
    return true;
}

/* longest_streak(won ORDER BY day). It depends on the order, so it is not reversible. */
struct streaks {
    int64_t current;
    int64_t longest;
};

static void add_to_streak(void *state, const struct weir_scalar *arguments, int64_t weight)
{
    struct streaks *streaks = state;

    streaks->current = arguments[0].integer ? streaks->current + weight : 0;
    if (streaks->current > streaks->longest) {
        streaks->longest = streaks->current;
    }
}

static bool finish_streak(struct weir_call *call, const void *state, int64_t count,
                          struct weir_scalar *result, struct weir_error *err)
{
    (void)call;
    (void)count;
    (void)err;
    result->integer = ((const struct streaks *)state)->longest;
    return true;
}

static const struct weir_function mask_email_function = {
    .signature = {.name = "mask_email",
                  .version = "1",
                  .doc = "Hides most of an address's user.",
                  .parameters = {WEIR_TYPE_TEXT},
                  .result = WEIR_TYPE_TEXT},
    .evaluate = mask_email,
};

static const struct weir_aggregate weighted_avg = {
    .signature = {.name = "weighted_avg",
                  .version = "1",
                  .doc = "The mean of values, each with a weight.",
                  .parameters = {WEIR_TYPE_INTEGER, WEIR_TYPE_INTEGER},
                  .result = WEIR_TYPE_DOUBLE},
    .state_size = sizeof(struct weighted_sums),
    .is_reversible = true,
    .add = add_weighted,
    .finish = finish_weighted,
};

static const struct weir_aggregate longest_streak = {
    .signature = {.name = "longest_streak",
                  .version = "1",
                  .doc = "The most rows in a row that are true.",
                  .parameters = {WEIR_TYPE_BOOLEAN},
                  .result = WEIR_TYPE_BIGINT},
    .state_size = sizeof(struct streaks),
    .add = add_to_streak,
    .finish = finish_streak,
};

const struct weir_functions weir_functions = {
    .abi_version = WEIR_FUNCTION_ABI_VERSION,
    .functions = (const struct weir_function *const[]){&mask_email_function, NULL},
    .aggregates = (const struct weir_aggregate *const[]){&weighted_avg, &longest_streak, NULL},
};
