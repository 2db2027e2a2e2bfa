/* Two threads work until the file `enough` exists. It lets any process of its user trace it, writes
 * its number to `started`, and leaves `finished` behind. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>
#include "spin.h"

#define UNTIL_ENOUGH() while (access("enough", F_OK) != 0 && thread_cpu_ms() < 60000) SPIN(1)

NOINLINE static void *second(void *unused) {
    UNTIL_ENOUGH();
    return unused;
}

NOINLINE static void first(void) { UNTIL_ENOUGH(); }

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_t thread;
    pthread_create(&thread, NULL, second, NULL);
    FILE *file = fopen("starting", "w");
    fprintf(file, "%d\n", getpid());
    fclose(file);
    rename("starting", "started");
    first();
    pthread_join(thread, NULL);
    return fclose(fopen("finished", "w"));
}
