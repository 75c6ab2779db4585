/* typing_rules.h - what the files behind typing.h share. Failure is NULL or false, with an error.
 */
#pragma once

#include "expr/function.h"
#include "plan/exprs.h"
#include "plan/typing.h"

/* typing_coerce.c */

/* Types convert implicitly only within a category, but for time to interval. */
enum type_category {
    CATEGORY_UNKNOWN,
    CATEGORY_BOOLEAN,
    CATEGORY_NUMBER,
    CATEGORY_STRING,
    CATEGORY_DATETIME,
    CATEGORY_INTERVAL,
    CATEGORY_OTHER,
};

enum type_category typing_category(enum type_id id);
bool typing_converts_implicitly(enum type_id from, enum type_id to);
/* Whether they are one type, apart from modifiers and collation. */
bool typing_same_base(const struct type *left, const struct type *right);
const struct type *typing_without_modifier(const struct typing *typing, const struct type *type);
/* As messages name it. */
const char *typing_label(const struct typing *typing, const struct type *type);
/* A call, or its value if all the arguments are constants and it raises no error. */
const struct expr *typing_build(const struct typing *typing, const struct function *function,
                                const struct type *type, const struct expr *const *arguments,
                                size_t count);
/* Casts to the base type, unless the values are held as that type holds them. */
const struct expr *typing_coerce(const struct typing *typing, const struct expr *expr,
                                 const struct type *type, struct error *err);
/* The type, without modifiers, that typing_unify would choose. */
const struct type *typing_common_type(const struct typing *typing, const struct expr *const *exprs,
                                      size_t count, const char *construct, struct error *err);

/* typing_collation.c */

/* The same type. If it is a string, or an array of them, it takes the collation. */
const struct type *typing_collated(const struct typing *typing, const struct type *type,
                                   const struct collation *collation);
/* Finds the collation that the expressions give to a result, and requires it to allow `use`. */
MUST_CHECK bool typing_derive_collation(const struct typing *typing,
                                        const struct expr *const *exprs, size_t count,
                                        enum collation_use use, const struct collation **out,
                                        struct error *err);
/* The same type, but for how its texts are compared, such that keys sort as PostgreSQL sorts. */
const struct type *typing_sorted(const struct typing *typing, const struct type *type,
                                 struct error *err);
/* The same value under another type that is held alike. */
const struct expr *typing_relabel(const struct typing *typing, const struct expr *expr,
                                  const struct type *type);

/* typing_carried.c */

/* Whether a carried type converts implicitly to the other. */
bool typing_widens(const struct type *from, const struct type *to);
/* Each of these two leaves any other expression as it is. */
const struct expr *typing_citext_as_text(const struct typing *typing, const struct expr *expr);
const struct expr *typing_carried_order(const struct typing *typing, const struct expr *expr);
/* Makes a regular expression function of citext ignore case. */
MUST_CHECK bool typing_citext_flags(const struct typing *typing, const char *name,
                                    struct exprs *arguments, struct error *err);
/* Whether the call is one that a carried type has of its own. If so, `out` is NULL on failure. */
bool typing_call_carried(const struct typing *typing, const char *name,
                         const struct expr *const *arguments, size_t count, const struct expr **out,
                         struct error *err);

/* typing_container.c */

/* A record that `function` makes. Fields with no names are f1, f2 and so on. */
const struct expr *typing_pack(const struct typing *typing, const struct function *function,
                               const char *const *names, const struct expr *const *fields,
                               size_t count);
const struct expr *typing_field(const struct typing *typing, const struct expr *const *arguments,
                                size_t count, struct error *err);
const struct expr *typing_array_index(const struct typing *typing, const struct expr *index,
                                      struct error *err);
const struct expr *typing_slice(const struct typing *typing, const struct expr *const *arguments,
                                size_t count, struct error *err);
/* The entry of element_functions for the call, or NULL. */
const struct function *typing_find_on_elements(const char *name,
                                               const struct expr *const *arguments, size_t count);
const struct expr *typing_on_elements(const struct typing *typing, const struct function *function,
                                      const struct expr *const *arguments, size_t count,
                                      struct error *err);
/* `value OP ANY (array)` or ALL, for the operator of that name. */
const struct expr *typing_quantify(const struct typing *typing, const char *name, bool is_all,
                                   const struct expr *const operands[2], struct error *err);
const struct expr *typing_json_subscript(const struct typing *typing, const struct expr *base,
                                         const struct expr *index, struct error *err);
bool typing_builds_json(const char *name);
const struct expr *typing_build_json(const struct typing *typing, const char *name,
                                     const struct expr *const *arguments, size_t count,
                                     struct error *err);
const struct expr *typing_extract_path(const struct typing *typing, const char *name,
                                       const struct expr *const *arguments, size_t count,
                                       struct error *err);

/* typing_resolve.c */

/* Whether it is the type that its category leans to. */
bool typing_is_preferred(enum type_id id);
/* Chooses among the signatures in the function tables, and calls it. */
const struct expr *typing_resolve(const struct typing *typing, const char *name,
                                  const struct expr *const *arguments, size_t count,
                                  struct error *err);
/* Sets the error that `problem` describes for a call, such as "does not exist". */
void typing_fail_call(const struct typing *typing, const char *name, const char *problem,
                      const struct expr *const *arguments, size_t count, struct error *err);

/* typing_compare.c */

/* `function` is from function_comparison. Both operands are replaced by what is compared. */
const struct expr *typing_compare(const struct typing *typing, const struct function *function,
                                  const struct expr *operands[2], struct error *err);
const struct expr *typing_equals_any(const struct typing *typing, const struct expr *value,
                                     const struct expr *array, struct error *err);
const struct expr *typing_in(const struct typing *typing, const struct expr *const *arguments,
                             size_t count, struct error *err);
const struct expr *typing_nullif(const struct typing *typing, const struct expr *const *arguments,
                                 size_t count, struct error *err);
