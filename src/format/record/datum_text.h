/* datum_text.h - a value as Java's toString prints it, such as Struct{id=1,tags=[a, b]}. */
#pragma once

#include "base/buffer.h"
#include "weir_connector.h"

/* An instant is in UTC. Bytes, for which Java prints an address, are "[B@" and a hash of them. */
void datum_print(const struct weir_datum *datum, struct buffer *out);
