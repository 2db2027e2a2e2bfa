/* Among 200 sleeping threads, one wakes late and runs for 300 ms. Then 600 threads run for less
 * than a sampling period each, and the last thread of all runs the arguments. */
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>
#include "spin.h"

static void *sleeper(void *unused) { return pause(), unused; }

NOINLINE static void *latecomer(void *unused) {
    pthread_setname_np(pthread_self(), "latecomer");
    usleep(500000);
    SPIN(300);
    return unused;
}

NOINLINE static void *brief(void *unused) {
    for (double end = thread_cpu_ms() + 0.5; thread_cpu_ms() < end;)
        for (int step = 0; step < 20000; step++) __asm__ volatile("");
    return unused;
}

static void *successor(void *arguments) { return execv(*(char **)arguments, arguments), NULL; }

static void run(void *(*work)(void *), void *argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, argument);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    pthread_t late, thread;
    pthread_create(&late, NULL, latecomer, NULL);
    for (int count = 0; count < 200; count++) pthread_create(&thread, NULL, sleeper, NULL);
    pthread_join(late, NULL);
    for (int count = 0; count < 600; count++) run(brief, NULL);
    if (argc > 1) run(successor, argv + 1);
    return 0;
}
