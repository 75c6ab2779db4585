#include "plan/node_list.h"

size_t node_list_find(const struct node_list *list, const struct plan_node *node)
{
    for (size_t i = list->count; i-- > 0;) {
        if (list->items[i].node == node) {
            return i;
        }
    }
    return list->count;
}

void node_list_add(struct node_list *list, const struct plan_node *root, struct arena *arena)
{
    size_t index = node_list_find(list, root);

    if (index < list->count) {
        list->items[index].readers++;
        return;
    }
    for (size_t i = 0; i < root->input_count; i++) {
        node_list_add(list, root->inputs[i], arena);
    }
    list->items = arena_extend(arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = (struct listed_node){root, .readers = 1};
}
