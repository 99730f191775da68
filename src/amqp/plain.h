/* Writing a job for a queue that is not nixie's, whose consumers expect it as it was published. */
#pragma once

#include "amqp/letter.h"

/* Only what would misroute the job or have it refused is renamed to x-nixie-original-*: CC, BCC, and a user
 * id other than the publishing user's. Any redrives are counted in a header. Fails if the headers do not fit.
 */
int plain_pack(struct letter *letter, const char *user, size_t frame_max, struct parcel *parcel,
               struct error *err);
