/* sort.h - sorting items by their bytes, quickly enough for every commit. */
#pragma once

#include "base/map.h"

struct sort_entry {
    uint64_t head[2]; /* The key's first bytes, which settle most comparisons. */
    struct map_item *item;
};

/* A list that grows. A zeroed one is empty and ready. */
struct sort_list {
    struct sort_entry *entries;
    size_t count;
    size_t capacity;
};

void sort_list_add(struct sort_list *list, struct map_item *item);
/* Orders the entries by their items' keys. Equal keys come in any order. */
void sort_list_sort(struct sort_list *list);
/* Empties the list, and gives back its memory if it had grown large. */
void sort_list_reset(struct sort_list *list);
void sort_list_free(struct sort_list *list);
