/* Putting the letters of an export into a dead-letter queue. */
#pragma once

#include "dead/scope.h"

#include <stdio.h>

enum {
    IMPORT_LINE_SIZE_MAX = 256 << 20
};

struct import_totals {
    uint64_t selected;
    uint64_t imported;
    uint64_t unconfirmed;       /* these may or may not be in the queue */
    uint64_t first_missed_line; /* after a failure: each selected letter above this line is in the queue */
};

/* Reads the file twice, so that a bad line is named before anything is imported. */
int import_all(const struct scope *scope, FILE *file, bool is_dry, struct import_totals *totals,
               struct error *err);
