/* node_list.h - the nodes of a plan, each once, for the walks that print it. */
#pragma once

#include "plan/plan.h"

struct listed_node {
    const struct plan_node *node;
    size_t readers;
    size_t label; /* From 1, once a node with several readers has been printed. */
};

/* Inputs come before their readers. */
struct node_list {
    struct listed_node *items;
    size_t count;
    size_t label_count;
};

void node_list_add(struct node_list *list, const struct plan_node *root, struct arena *arena);
/* The node's index, or `count` if it is not listed. */
size_t node_list_find(const struct node_list *list, const struct plan_node *node);
