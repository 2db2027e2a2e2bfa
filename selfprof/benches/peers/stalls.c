/* One thread reads the clock for two seconds, beside as many sleeping threads as the argument says.
 * It prints the share of that time for which it stood still, which the machine's changing speed
 * does not blur as it does a running time. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void *sleeper(void *unused) { return pause(), unused; }

static void *busy(void *unused) {
    double start = seconds(), last = start, still = 0;
    while (last < start + 2) {
        double now = seconds();
        if (now - last > 1e-6) still += now - last;
        last = now;
    }
    printf("%f\n", still / (last - start));
    return unused;
}

int main(int argc, char **argv) {
    pthread_t worker, thread;
    for (int count = argc > 1 ? atoi(argv[1]) : 0; count > 0; count--)
        pthread_create(&thread, NULL, sleeper, NULL);
    usleep(100000);
    pthread_create(&worker, NULL, busy, NULL);
    return pthread_join(worker, NULL);
}
