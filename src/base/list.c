/* Emptying a list. */
#include "base/list.h"

struct list_node *list_pop(struct list *list)
{
    struct list_node *node = list->first;

    if (node)
        list_remove(node);
    return node;
}
