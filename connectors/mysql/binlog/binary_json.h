/* binary_json.h - MySQL's binary form of JSON, printed as the server prints it. */
#pragma once

#include "base/buffer.h"

/* `is_compact` leaves out the space after each colon and comma. */
MUST_CHECK bool my_print_json(struct slice bytes, bool is_compact, struct buffer *out);
