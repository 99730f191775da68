/* The dialect of Majordomo workers, to whom the bridge is their broker. */
#pragma once

#include "zmq/port.h"

extern const struct port_dialect mdp_dialect;
