/* A process to attach to. It prints "ready", and does its measured work once a line or the end of
 * its input comes, so that a recorder can start in between.
 *
 *   pool N MS     N waiting threads, and the first, each spin for MS
 *   relay N MS    each thread makes the next and ends; N of them spin for MS after the start
 *   headless MS   the first thread ends at once, and another spins
 *   two MS        two threads, whose numbers follow "ready", spin in functions of their own */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include "spin.h"

static double ms;
static atomic_int started, left, second_tid;
static pthread_barrier_t barrier;

NOINLINE void measured(void) { SPIN(ms); }
NOINLINE void other(void) { SPIN(ms); }
NOINLINE void before(void) { SPIN(1); }

static void start_thread(void *(*work)(void *)) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL)) abort();
    pthread_detach(thread);
}

static void await_start(void) {
    printf("ready %d %d\n", gettid(), second_tid);
    fflush(stdout);
    getchar();
    started = 1;
}

static void *together(void (*work)(void)) {
    pthread_barrier_wait(&barrier);
    work();
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void *pooled(void *unused) { return together(measured); }

static void *second(void *unused) {
    second_tid = gettid();
    return together(other);
}

static void *runner(void *unused) {
    if (!started) {
        before();
    } else {
        measured();
        if (--left == 0) exit(0);
    }
    start_thread(runner);
    return NULL;
}

static void *survivor(void *first) {
    pthread_join((pthread_t)first, NULL);
    await_start();
    measured();
    exit(0);
}

int main(int argc, char **argv) {
    ms = atof(argv[argc - 1]);
    int count = argc > 3 ? atoi(argv[2]) : 1;
    pthread_barrier_init(&barrier, NULL, count + 1);
    if (!strcmp(argv[1], "headless")) {
        pthread_t thread;
        pthread_create(&thread, NULL, survivor, (void *)pthread_self());
        pthread_exit(NULL);
    }
    if (!strcmp(argv[1], "relay")) {
        left = count;
        start_thread(runner);
        await_start();
        for (;;) pause();
    }
    int two = !strcmp(argv[1], "two");
    for (int i = 0; i < count; i++) start_thread(two ? second : pooled);
    while (two && !second_tid) usleep(1000);
    await_start();
    together(measured);
    KEEP_FRAME();
    return 0;
}
