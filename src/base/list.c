/* Emptying a list. */
#include "base/list.h"

struct list_node *list_pop(struct list *list)
{
    struct list_node *node = list->first;

    if (node)
        list_remove(node);
    return node;
}

void list_prepend(struct list *list, struct list_node *node)
{
    list_remove(node);
    *node = (struct list_node){ .next = list->first, .list = list };
    *(list->first ? &list->first->previous : &list->last) = node;
    list->first = node;
    list->count++;
}
