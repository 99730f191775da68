/* Passing list nodes from one thread to another that waits in poll or in an event loop. */
#pragma once

#include "base/list.h"

#include <pthread.h>

struct mailbox {
    int fd; /* readable while there is mail */
    pthread_mutex_t lock;
    struct list items;
};

void mailbox_init(struct mailbox *mailbox);

/* The mailbox must be empty. */
void mailbox_fini(struct mailbox *mailbox);

/* Moves all of items into the mailbox. */
void mailbox_post(struct mailbox *mailbox, struct list *items);
void mailbox_post_one(struct mailbox *mailbox, struct list_node *item);

/* Moves all the mail to the end of items. */
void mailbox_collect(struct mailbox *mailbox, struct list *items);
