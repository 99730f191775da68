/* Running the on_dead_letters command with a summary of what has died since it last succeeded. */
#pragma once

#include "core/record.h"
#include "daemon/settings.h"

struct herald;

struct herald *herald_new(void);

/* Gives what is still untold a last, short chance. */
void herald_free(struct herald *herald, const struct settings *settings);

void herald_note(struct herald *herald, const char *queue, enum reason reason, const char *id,
                 struct bytes error);

/* Starts the command if it is due. Call it every second or so; it never waits. */
void herald_tend(struct herald *herald, const struct settings *settings);
