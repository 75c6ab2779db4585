/*
 * graph.h - a graph of JSON objects, while it is being built.
 *
 * A node that is passed in may be NULL, and the call then does nothing. The catalog's parts are not
 * read at one moment, so an edge may have lost an end.
 *
 * Ownership: it owns its nodes, and copies texts. Threads: one.
 */
#pragma once

#include <jansson.h>

struct graph {
    json_t *nodes;   /* By id. */
    json_t *aliases; /* A node's id, by each other name that it has. */
};

struct graph graph_create(void);
/* Gives the node with the id, which is left as it is if it was there. */
json_t *graph_add_node(struct graph *graph, const char *id, const char *kind, const char *name);
void graph_add_alias(struct graph *graph, const char *alias, const json_t *node);
void graph_add_edge(const json_t *from, json_t *to);
/* By its id or an alias. NULL if there is none. */
json_t *graph_find(const struct graph *graph, const char *name);
/* Frees it, and gives a new array of its nodes, each with the ids of its "inputs". */
json_t *graph_finish(struct graph *graph);
