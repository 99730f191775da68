/* Telling what became of jobs. A worker's error text stays out of the log, since it often quotes the payload.
 */
#pragma once

#include "daemon/feed.h"

void report_action(struct feed *feed, const struct action *action);
void report_copy(struct feed *feed, const struct errand *errand);
