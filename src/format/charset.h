/*
 * charset.h - between UTF-8 and another encoding, named and repaired as in Java.
 *
 * Threads: one at a time.
 */
#pragma once

#include "base/buffer.h"

struct charset;

/* NULL if there is no such encoding. */
struct charset *charset_open(const char *name);
void charset_close(struct charset *charset);
bool charset_is_utf8(const struct charset *charset);

/* A character that the encoding lacks becomes '?'. */
void charset_encode(struct charset *charset, struct slice text, struct buffer *out);
/* Bytes that mean nothing become U+FFFD. */
void charset_decode(struct charset *charset, struct slice bytes, struct buffer *out);
