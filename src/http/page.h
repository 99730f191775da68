/* The files of src/http/page, which the build puts into the program. */
#pragma once

#include "base/bytes.h"

#include <event2/http.h>

struct page_file {
    const char *name;
    struct bytes content;
};

/* Generated; ends in a row with no name. */
extern const struct page_file page_files[];

/* Answers for "/" and "/page/NAME", and with 404 for any other path. The files hold no secret. */
void page_serve(struct evhttp_request *request, const char *path);
