/* notations.h - types whose text has a notation of PostgreSQL's own. */
#pragma once

#include "debezium/types.h"

/* An array of more than one dimension does not convert. */
struct debezium_type pg_array(struct debezium_type element, char delimiter, struct arena *arena);
struct debezium_type pg_hstore(bool as_map);
struct debezium_type pg_money(struct debezium_type decimal, struct arena *arena);
struct debezium_type pg_sparse_vector(void);
