/*
 * secrets.h - keeps what config providers gave out of logs, errors and statuses.
 *
 * Such a value can come back in anyone's words: a connector's, a library's or a database's.
 * So it is taken out where text leaves Weir, and its reference is shown in its place.
 *
 * Threads: any.
 */
#pragma once

#include "base/buffer.h"

/* It is remembered until the process ends. */
void secrets_add(const char *value, struct slice reference);
/*
 * Replaces each value from `start` on, where it is not part of a longer word. One of under
 * four bytes is replaced only between quotes, since it would otherwise match by chance.
 * It also hides the password of any URL, which may have been given where none was expected.
 */
void secrets_conceal(struct buffer *text, size_t start);
