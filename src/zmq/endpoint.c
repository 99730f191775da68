/* Reading ZeroMQ endpoints. */
#include "zmq/endpoint.h"

#include "base/bytes.h"

#include <arpa/inet.h>
#include <stdio.h>

#define IPC "ipc://"
#define TCP "tcp://"

const char *endpoint_path(const char *endpoint)
{
    return bytes_start_with(bytes_of(endpoint), IPC) ? endpoint + strlen(IPC) : NULL;
}

/* Empty unless the endpoint is tcp with a port. */
static struct bytes host_of(const char *endpoint)
{
    const char *colon = strrchr(endpoint, ':');
    uint64_t port;

    if (!bytes_start_with(bytes_of(endpoint), TCP) ||
        !bytes_to_number(bytes_of(colon + 1), UINT16_MAX, &port) || port == 0)
        return bytes_of("");
    return (struct bytes){ endpoint + strlen(TCP), (size_t)(colon - endpoint) - strlen(TCP) };
}

int endpoint_check(const char *endpoint, struct error *err)
{
    const char *path = endpoint_path(endpoint);

    if (path && (path[0] == '@' || path[0] == '*'))
        return error_set(err, "\"%s\" has no file to keep other users out; use ipc://PATH", endpoint);
    if (path ? !path[0] : host_of(endpoint).size == 0)
        return error_set(err, "\"%s\" is neither ipc://PATH nor tcp://ADDRESS:PORT", endpoint);
    return 0;
}

bool endpoint_is_local(const char *endpoint)
{
    struct bytes host = host_of(endpoint);
    char text[INET_ADDRSTRLEN + 1];
    struct in_addr address;

    if (endpoint_path(endpoint) || bytes_are(host, "localhost") || bytes_are(host, "lo") ||
        bytes_are(host, "[::1]"))
        return true;
    snprintf(text, sizeof text, "%.*s", BYTES_PRINT(host));
    return inet_pton(AF_INET, text, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
}
