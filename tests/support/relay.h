/* A TCP relay on loopback that stands between a bridge and the current broker, so that a test can harm the
 * link and leave the broker alone. */
#pragma once

#include <stdbool.h>

struct relay;

/* Points NIXIE_URL at the relay. The test's own client still goes straight to the broker. */
struct relay *relay_new(void);
int relay_port(const struct relay *relay);

/* Closes every connection that is open now. Bytes on their way are lost. */
void relay_cut(struct relay *relay);

/* Every connection that is open now falls silent for good, and neither end is told. */
void relay_freeze(struct relay *relay);

/* While it refuses, each new connection is closed at once. */
void relay_refuse(struct relay *relay, bool refuses);

/* How many connections have arrived, the refused ones included. */
int relay_connections(const struct relay *relay);
