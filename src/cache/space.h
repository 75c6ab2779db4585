/*
 * space.h - how the cache lays out its keys.
 *
 * Every mirror, stash and build of a view has a *space*: a number that is never
 * used again, and that begins each of its keys. Dropping one is a range deletion,
 * and nothing remembered about its keys can be mistaken for another's.
 *
 *     tables   space  identity or row id      a mirrored row
 *     tables   space  sequence number         a change that waits for a load
 *     state    space  operator  part  ...     see each operator
 *     state    space  columns  identity  ...  an index that joins share: see shared_index.h
 *     state    space  stage  part  ...        a stream query's: see stream/stage.h
 *     tables   0      ...                     the worker's: see ledger.h and ingest/table.h
 *     meta     "cache/..."                    where each feed, table and view stands
 */
#pragma once

#include "base/buffer.h"

enum {
    SPACE_BYTES = 4
};

/* A persistent query's space is its id with the first. Push queries count up from the second. */
#define SPACE_OF_QUERIES UINT32_C(0x80000000)
#define SPACE_OF_PUSH_QUERIES UINT32_C(0xc0000000)

/* Replaces the contents of `key`. */
static inline void space_start_key(struct buffer *key, uint32_t space)
{
    key->length = 0;
    buffer_append_big_endian(key, space, SPACE_BYTES);
}

/*
 * Appends bytes that stand for an encoded row in a key: the row itself if it is
 * short, and otherwise its 128-bit hash. Returns what must be stored beside the
 * id to get the row back.
 */
struct slice row_id_append(struct slice row, struct buffer *key);
struct slice row_id_resolve(struct slice id, struct slice payload);
