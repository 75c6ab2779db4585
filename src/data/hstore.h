/* hstore.h - the text of PostgreSQL's hstore, which is carried as it is and computed on as JSON. */
#pragma once

#include "data/value.h"

/* Appends the object that its cast to json gives. If the text is no hstore, that ends early. */
bool hstore_append_json(struct slice text, struct buffer *out);
