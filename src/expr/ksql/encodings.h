/* encodings.h - bytes as text. */
#pragma once

#include "base/buffer.h"

void encoding_append_hex(struct slice bytes, bool is_upper, struct buffer *out);
