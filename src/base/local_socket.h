/* A listening Unix socket that no second process can take over, open to its owner and group only. */
#pragma once

#include "base/error.h"

struct local_socket {
    char *path;
    int lock_fd;
};

/* Makes the socket's directory if it is missing. Returns the listening descriptor, which is the caller's to
 * close, or -1. */
int local_socket_listen(struct local_socket *local, const char *path, struct error *err);

/* Removes the socket and gives up the name. Does nothing to a zeroed one. */
void local_socket_fini(struct local_socket *local);
