/* encodings.h - bytes as text. */
#pragma once

#include "base/buffer.h"

/* In lines of 76 characters with CRLF between, as ksqlDB writes bytes in a string. */
void encoding_append_mime(struct slice bytes, struct buffer *out);
void encoding_append_hex(struct slice bytes, bool is_upper, struct buffer *out);
