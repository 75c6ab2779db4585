/*
 * sorting.h - the order of text in a language's collation, from the library that the database uses.
 *
 * A collation's `order` is "libc:VERSION:LOCALE" or "icu:VERSION:LOCALE", with the version as
 * PostgreSQL reports it. Only ICU's may be empty, and then any will do. Texts that the library
 * calls equal are ordered by their bytes, so only identical texts are peers.
 *
 * Ownership: a sorting lasts as long as the process. Threads: any.
 */
#pragma once

#include "base/error.h"
#include "data/type.h"

struct sorting;

/* NULL, with the reason as the error's cause, if this machine cannot reproduce the order. */
const struct sorting *sorting_find(const char *order, struct error *err);
/* NULL unless keys follow the collation's order. */
const struct sorting *sorting_of(const struct collation *collation);

/* Appends bytes that sort as the text does, when a shorter run of bytes comes first. */
void sorting_append(const struct sorting *sorting, struct slice text, struct buffer *out);
int sorting_compare(const struct sorting *sorting, struct slice left, struct slice right);
