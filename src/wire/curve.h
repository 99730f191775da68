/* CURVE keys as text, and the file that holds a secret one. */
#pragma once

#include "base/error.h"

enum {
    CURVE_KEY_TEXT_SIZE = 40,
    CURVE_KEY_SIZE = 32
};

struct curve_pair {
    char public_key[CURVE_KEY_TEXT_SIZE + 1];
    char secret_key[CURVE_KEY_TEXT_SIZE + 1];
};

/* Whether the text is a key in Z85. The error does not quote it. */
int curve_check_key(const char *text, struct error *err);

/* The file's first line is the secret key. */
int curve_read_pair(const char *path, struct curve_pair *pair, struct error *err);

/* Makes a pair and a new file for it, which only its owner can read. */
int curve_create_pair(const char *path, struct curve_pair *pair, struct error *err);
