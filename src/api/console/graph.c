#include "api/console/graph.h"

struct graph graph_create(void)
{
    return (struct graph){.nodes = json_object(), .aliases = json_object()};
}

/* Until the end, a node's inputs are the keys of an object, so that none is there twice. */
json_t *graph_add_node(struct graph *graph, const char *id, const char *kind, const char *name)
{
    if (!json_object_get(graph->nodes, id)) {
        json_object_set_new(
            graph->nodes, id,
            json_pack("{ss ss ss s{}}", "id", id, "kind", kind, "name", name, "inputs"));
    }
    return json_object_get(graph->nodes, id);
}

void graph_add_alias(struct graph *graph, const char *alias, const json_t *node)
{
    if (node) {
        json_object_set(graph->aliases, alias, json_object_get(node, "id"));
    }
}

void graph_add_edge(const json_t *from, json_t *to)
{
    if (from && to && from != to) {
        json_object_set_new(json_object_get(to, "inputs"),
                            json_string_value(json_object_get(from, "id")), json_null());
    }
}

json_t *graph_find(const struct graph *graph, const char *name)
{
    const char *id = json_string_value(json_object_get(graph->aliases, name));

    return json_object_get(graph->nodes, id ? id : name);
}

static json_t *keys_of(json_t *object)
{
    json_t *keys = json_array();

    for (void *next = json_object_iter(object); next; next = json_object_iter_next(object, next)) {
        json_array_append_new(keys, json_string(json_object_iter_key(next)));
    }
    return keys;
}

json_t *graph_finish(struct graph *graph)
{
    json_t *nodes = json_array();
    const char *id;
    json_t *node;

    json_object_foreach (graph->nodes, id, node) {
        json_object_set_new(node, "inputs", keys_of(json_object_get(node, "inputs")));
        json_array_append(nodes, node);
    }
    json_decref(graph->nodes);
    json_decref(graph->aliases);
    return nodes;
}
