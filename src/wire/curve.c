/* Reading, checking and making CURVE keys. */
#include "wire/curve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

int curve_check_key(const char *text, struct error *err)
{
    uint8_t key[CURVE_KEY_SIZE];

    if (strlen(text) != CURVE_KEY_TEXT_SIZE || !zmq_z85_decode(key, text))
        return error_set(err, "a key is %d characters of Z85, as nixie keygen writes it",
                         CURVE_KEY_TEXT_SIZE);
    return 0;
}

int curve_read_pair(const char *path, struct curve_pair *pair, struct error *err)
{
    char line[CURVE_KEY_TEXT_SIZE + 8] = "";
    FILE *file = fopen(path, "re");

    if (!file)
        return error_set(err, "cannot read %s: %s", path, strerror(errno));
    if (!fgets(line, sizeof line, file))
        line[0] = '\0';
    fclose(file);

    char *key = line + strspn(line, "\xef\xbb\xbf ");
    key[strcspn(key, " \r\n")] = '\0';
    if (curve_check_key(key, err) < 0)
        return error_prefix(err, "%s", path);
    memcpy(pair->secret_key, key, sizeof pair->secret_key);
    if (zmq_curve_public(pair->public_key, pair->secret_key) < 0)
        return error_set(err, "cannot use CURVE: %s", zmq_strerror(errno));
    return 0;
}

int curve_create_pair(const char *path, struct curve_pair *pair, struct error *err)
{
    if (zmq_curve_keypair(pair->public_key, pair->secret_key) < 0)
        return error_set(err, "cannot use CURVE: %s", zmq_strerror(errno));

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(err, "cannot create %s: %s", path, strerror(errno));

    int status = dprintf(fd, "%s\n", pair->secret_key) < 0 || fsync(fd) < 0
                     ? error_set(err, "cannot write %s: %s", path, strerror(errno))
                     : 0;
    close(fd);
    return status;
}
