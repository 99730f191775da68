/* The dialect of workers that were written for nixie. */
#pragma once

#include "zmq/port.h"

extern const struct port_dialect native_dialect;
