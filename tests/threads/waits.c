/* Threads that spin, sleep and wait for a mutex, all on one core. The file `truth` gets each
 * name, time on the CPU, and time in the calls that wait, in nanoseconds. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct result {
    const char *name;
    double cpu_ms, waited_ms;
} results[] = {{"spin-1"}, {"spin-2"}, {"sleeper"}, {"locker"}};

static double wall_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Grows while the thread neither waits for a CPU nor is charged for one. Unless it blocks, that is
 * time that a hypervisor took, which passes between two switches all the same. */
static double unaccounted_ms(void) {
    double queued_ns = 0;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    int known = file && fscanf(file, "%*f %lf", &queued_ns) == 1;
    double time = wall_ms() - queued_ns / 1e6 - thread_cpu_ms();
    if (file) fclose(file);
    return known ? time : 0;
}

NOINLINE static void burn(double ms) { SPIN(ms); }

NOINLINE static void take_naps(void) {
    for (int nap = 0; nap < 4; nap++) usleep(50000);
    KEEP_FRAME();
}

NOINLINE static void take_lock(void) {
    pthread_mutex_lock(&mutex);
    KEEP_FRAME();
}

static void *work(void *argument) {
    struct result *result = argument;
    pthread_setname_np(pthread_self(), result->name);
    double start = wall_ms();
    if (result == &results[2]) take_naps();
    if (result == &results[3]) take_lock();
    if (result >= &results[2]) result->waited_ms = wall_ms() - start;
    double before = unaccounted_ms();
    burn(result >= &results[2] ? 60 : 120);
    double stolen = unaccounted_ms() - before;
    result->cpu_ms = thread_cpu_ms() + stolen;
    return NULL;
}

int main(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);

    pthread_t threads[4];
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, &results[i]);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    pthread_mutex_unlock(&mutex);
    pthread_join(threads[3], NULL);

    FILE *truth = fopen("truth", "w");
    for (struct result *it = results; it < results + 4; it++)
        fprintf(truth, "%s %.0f %.0f\n", it->name, it->cpu_ms * 1e6, it->waited_ms * 1e6);
    return fclose(truth);
}
