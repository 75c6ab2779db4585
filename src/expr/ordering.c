#include "expr/ordering.h"

#include "data/key.h"

enum {
    BEFORE_VALUES,
    VALUE,
    AFTER_VALUES
};

void ordering_invert(struct buffer *bytes, size_t start)
{
    for (size_t i = start; i < bytes->length; i++) {
        bytes->data[i] = (char)~bytes->data[i];
    }
}

void order_key_encode(const struct order_key *key, const struct value *value, struct buffer *out)
{
    if (value_is_null(value)) {
        buffer_append_byte(out, key->nulls_first ? BEFORE_VALUES : AFTER_VALUES);
        return;
    }
    buffer_append_byte(out, VALUE);
    size_t start = out->length;

    key_encode(key->expr->type, value, out);
    if (key->descending) {
        ordering_invert(out, start);
    }
}

bool ordering_encode(const struct ordering *ordering, const struct value *row, struct arena *arena,
                     struct buffer *out, struct error *err)
{
    for (size_t i = 0; i < ordering->count; i++) {
        struct value value;

        if (!expr_eval(ordering->keys[i].expr, row, arena, &value, err)) {
            return false;
        }
        order_key_encode(&ordering->keys[i], &value, out);
    }
    return true;
}

bool ordering_equal(const struct ordering *left, const struct ordering *right)
{
    if (left->count != right->count) {
        return false;
    }
    for (size_t i = 0; i < left->count; i++) {
        const struct order_key *first = &left->keys[i];
        const struct order_key *second = &right->keys[i];

        if (first->descending != second->descending || first->nulls_first != second->nulls_first ||
            !expr_equal(first->expr, second->expr)) {
            return false;
        }
    }
    return true;
}

void ordering_describe(const struct ordering *ordering, struct buffer *out)
{
    for (size_t i = 0; i < ordering->count; i++) {
        const struct order_key *key = &ordering->keys[i];

        buffer_append_text(out, i ? ", " : " order by ");
        expr_describe(key->expr, out);
        buffer_append_text(out, key->descending ? " desc" : "");
        if (key->nulls_first != key->descending) {
            buffer_append_text(out, key->nulls_first ? " nulls first" : " nulls last");
        }
    }
}
