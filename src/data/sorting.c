#include "data/sorting.h"

#include <gnu/libc-version.h>
#include <stdatomic.h>
#include <unicode/ucol.h>

#include "data/folding.h"
#include "data/libc_order.h"

struct sorting {
    const struct sorting *next;
    char *order;
    UCollator *collator; /* NULL for the C library. */
    struct libc_order *libc;
};

static _Atomic(const struct sorting *) opened;

static bool require_version(const char *library, struct slice wanted, const char *own,
                            struct error *err)
{
    if (slice_equal(wanted, slice_of(own))) {
        return true;
    }
    error_cause(err, "The database sorts it with version %.*s of %s, and Weir has version %s.",
                SLICE_ARGUMENTS(wanted), library, own);
    return false;
}

static bool open_icu(struct sorting *sorting, struct slice version, const char *locale,
                     struct error *err)
{
    UErrorCode status = U_ZERO_ERROR;
    UVersionInfo numbers;
    char own[U_MAX_VERSION_STRING_LENGTH];

    sorting->collator = ucol_open(strcmp(locale, "und") == 0 ? "" : locale, &status);
    if (U_FAILURE(status)) {
        error_cause(err, "ICU has no collation \"%s\".", locale);
        return false;
    }
    ucol_getVersion(sorting->collator, numbers);
    u_versionToString(numbers, own);
    if (version.length && !require_version("ICU's collation", version, own, err)) {
        ucol_close(sorting->collator);
        return false;
    }
    return true;
}

static bool open_libc(struct sorting *sorting, struct slice version, const char *locale,
                      struct error *err)
{
    if (!require_version("the C library", version, gnu_get_libc_version(), err)) {
        return false;
    }
    sorting->libc = libc_order_open(locale, err);
    return sorting->libc != NULL;
}

/* Two threads may both open one. The spare is harmless. */
static const struct sorting *open_sorting(const char *order, struct error *err)
{
    const char *first = strchr(order, ':');
    const char *second = first ? strchr(first + 1, ':') : NULL;
    struct sorting found = {0};

    if (!second) {
        error_cause(err, "The connector describes its order as \"%s\".", order);
        return NULL;
    }
    struct slice version = {first + 1, (size_t)(second - first - 1)};
    bool is_icu = slice_starts_with(slice_of(order), slice_of("icu:"));

    if (!(is_icu ? open_icu : open_libc)(&found, version, second + 1, err)) {
        return NULL;
    }
    struct sorting *sorting = memory_alloc(1, sizeof *sorting);

    *sorting = found;
    sorting->order = memory_string(order);
    do {
        sorting->next = atomic_load(&opened);
    } while (!atomic_compare_exchange_weak(&opened, &sorting->next, sorting));
    return sorting;
}

const struct sorting *sorting_find(const char *order, struct error *err)
{
    for (const struct sorting *known = atomic_load(&opened); known; known = known->next) {
        if (strcmp(known->order, order) == 0) {
            return known;
        }
    }
    return open_sorting(order, err);
}

const struct sorting *sorting_of(const struct collation *collation)
{
    struct error unused; /* The planner has found it already. */

    return collation && collation->orders_keys ? sorting_find(collation->order, &unused) : NULL;
}

void sorting_append(const struct sorting *sorting, struct slice text, struct buffer *out)
{
    if (sorting->collator) {
        folding_append_sort_key(sorting->collator, text.length ? text : slice_of(""), out);
    } else {
        libc_order_append(sorting->libc, text, out);
    }
    buffer_append_byte(out, 0); /* Neither library's keys hold one. */
    buffer_append_slice(out, text);
}

int sorting_compare(const struct sorting *sorting, struct slice left, struct slice right)
{
    UErrorCode status = U_ZERO_ERROR;
    int order = sorting->collator
                    ? ucol_strcollUTF8(sorting->collator, left.data, (int32_t)left.length,
                                       right.data, (int32_t)right.length, &status)
                    : libc_order_compare(sorting->libc, left, right);

    return order ? order : slice_compare(left, right);
}
