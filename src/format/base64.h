/* base64.h - bytes as text, in the standard alphabet and with padding. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

void base64_encode(struct slice bytes, struct buffer *out);
/* White space may stand between groups of four. */
MUST_CHECK bool base64_decode(struct slice text, struct arena *arena, struct slice *out);
