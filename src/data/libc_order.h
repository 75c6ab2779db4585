/*
 * libc_order.h - the order that the C library's strcoll gives in a locale, and keys that follow it.
 *
 * Ownership: one lasts as long as the process. Threads: any.
 */
#pragma once

#include "base/error.h"

struct libc_order;

/* NULL, with the reason as the error's cause, if the locale is missing or keys cannot follow it. */
struct libc_order *libc_order_open(const char *locale, struct error *err);
int libc_order_compare(const struct libc_order *order, struct slice left, struct slice right);
/* The key holds no zero byte. */
void libc_order_append(struct libc_order *order, struct slice text, struct buffer *out);
