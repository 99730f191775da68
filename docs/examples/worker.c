/* A nixie worker on libnixie.  usage: worker QUEUE
 * cc worker.c -o worker $(pkg-config --cflags --libs libnixie) */
#include <nixie.h>
#include <signal.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct nixie *worker = argc == 2 ? nixie_new() : NULL;
    if (!worker)
        return 2;
    nixie_stop_on_signal(worker, SIGTERM);
    nixie_connect(worker, NULL);
    nixie_serve(worker, argv[1]);
    for (struct nixie_job *job; (job = nixie_next(worker));) {
        size_t size = nixie_payload_size(job);
        if (fwrite(nixie_payload(job), 1, size, stdout) == size && puts("") >= 0 && fflush(stdout) == 0)
            nixie_done(job);
        else
            nixie_retry(job, "cannot write the payload");
    }
    int failed = nixie_error(worker) && fprintf(stderr, "%s\n", nixie_error(worker));
    nixie_free(worker);
    return failed;
}
