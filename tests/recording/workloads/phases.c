/* Does what its arguments say, in turn.
 *
 *   first MS, second MS   spin in a function of that name
 *   say                   print "said" and the process id
 *   wait                  wait for a line or the end of the input
 *   sleep MS
 *   orphan                go on in a child, while the parent exits
 *   brief N               N threads of half a millisecond, one after the other
 *   touch N               cause N page faults */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include "spin.h"

NOINLINE void first(double ms) { SPIN(ms); }
NOINLINE void second(double ms) { SPIN(ms); }

NOINLINE void touch(long pages) {
    char *memory = mmap(NULL, pages * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * 4096, MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++) ((volatile char *)memory)[page * 4096] = 1;
}

static void *briefly(void *unused) {
    while (thread_cpu_ms() < 0.5) {}
    return NULL;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
        if (!strcmp(step, "first")) first(atof(argv[++i]));
        if (!strcmp(step, "second")) second(atof(argv[++i]));
        if (!strcmp(step, "touch")) touch(atol(argv[++i]));
        if (!strcmp(step, "sleep")) usleep(1000 * atoi(argv[++i]));
        if (!strcmp(step, "wait")) getchar();
        if (!strcmp(step, "say")) dprintf(1, "said %d\n", getpid());
        if (!strcmp(step, "orphan") && fork()) _exit(0);
        if (!strcmp(step, "brief")) {
            for (int left = atoi(argv[++i]); left > 0; left--) {
                pthread_t thread;
                pthread_create(&thread, NULL, briefly, NULL);
                pthread_join(thread, NULL);
            }
        }
    }
    return 0;
}
