/* packed.h - the server's packed decimals, dates and times, printed as it prints them. */
#pragma once

#include "mysql/binlog/rows.h"

MUST_CHECK bool my_print_decimal(struct slice bytes, unsigned precision, unsigned scale,
                                 struct buffer *out);
/* A cell of DATE, TIME, DATETIME or TIMESTAMP, in the old form or the new. */
void my_print_time_cell(const struct my_storage *storage, struct slice cell, struct buffer *out);
/* One of those types inside JSON, which packs them all into a signed number. */
void my_print_packed_time(uint8_t type, int64_t packed, struct buffer *out);
