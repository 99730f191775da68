/* Serving the page's files. */
#include "http/page.h"

#include "http/reply.h"

#define FOLDER "/page/"

static const char *type_of(const char *name)
{
    const char *extension = strrchr(name, '.');

    return strcmp(extension, ".js") == 0    ? "text/javascript; charset=utf-8"
           : strcmp(extension, ".css") == 0 ? "text/css; charset=utf-8"
           : strcmp(extension, ".svg") == 0 ? "image/svg+xml"
                                            : "text/html; charset=utf-8";
}

void page_serve(struct evhttp_request *request, const char *path)
{
    const char *name = strcmp(path, "/") == 0                     ? "index.html"
                       : bytes_start_with(bytes_of(path), FOLDER) ? path + strlen(FOLDER)
                                                                  : "";
    const struct page_file *file = page_files;

    while (file->name && strcmp(file->name, name) != 0)
        file++;
    if (!file->name)
        reply_error(request, HTTP_NOTFOUND, "there is nothing at this path");
    else if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD)))
        reply_wrong_method(request, "GET, HEAD");
    else
        reply_bytes(request, HTTP_OK, type_of(name), file->content);
}
