/* One thread sleeps while it holds a lock that another waits for. Then both spin on one CPU, and
 * preempt each other. Prints the milliseconds that the two waits took. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>
#include "spin.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static double slept, waited;

static double wall_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

NOINLINE void sleeping(void) {
    double start = wall_ms();
    usleep(600000);
    slept = wall_ms() - start;
}

NOINLINE void locking(void) {
    double start = wall_ms();
    pthread_mutex_lock(&lock);
    waited = wall_ms() - start;
}

NOINLINE void spinning(void) { SPIN(100); }

static void *waiter(void *unused) {
    usleep(200000);
    locking();
    spinning();
    return NULL;
}

int main(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, waiter, NULL);
    sleeping();
    pthread_mutex_unlock(&lock);
    spinning();
    pthread_join(thread, NULL);
    printf("%f %f\n", slept, waited);
    return 0;
}
