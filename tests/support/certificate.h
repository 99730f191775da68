/* Throwaway X.509 certificates. */
#pragma once

#include <openssl/x509.h>

struct certificate {
    const char *path; /* PEM */
    const char *key_path;
    X509 *x509;
    EVP_PKEY *key;
};

const struct certificate *certificate_new_authority(const char *name);

/* For this common name and the address 127.0.0.1. With negative `days_left` it has expired. */
const struct certificate *certificate_new(const struct certificate *authority, const char *name,
                                          int days_left);
