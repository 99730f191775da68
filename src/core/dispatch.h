/* Handing ready jobs to workers. */
#pragma once

#include "core/model.h"

/* Serves every stirred worker and queue. */
void dispatch_all(struct bridge *bridge);
