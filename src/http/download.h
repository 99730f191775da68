/* Sending an export as it is written, no faster than the client takes it.
 *
 * An export that fails midway ends without HTTP's last chunk, so no client takes a part for the whole. */
#pragma once

#include "http/operation.h"

/* Call it before operation_start. It sets operation->out, and operation->download for as long as that lasts.
 * Unless it fails, it answers the request. A client that goes away cancels the operation. */
int download_open(struct operation *operation, struct evhttp_request *request, struct error *err);

/* Cancels the operation, and frees its thread if that waits for the client. Takes NULL. */
void download_abort(struct download *download);
