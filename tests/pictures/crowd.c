/* `nap` sleeps throughout, `ticker` runs for a small part of each millisecond, and 300 threads
   work briefly. With an argument, the parent (a recorder) is stopped for a while, and loses records. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "spin.h"

#define CROWD 300

static inline __attribute__((always_inline)) void spin_briefly(double ms) {
    for (double end = thread_cpu_ms() + ms; thread_cpu_ms() < end;)
        for (int step = 0; step < 20000; step++) __asm__ volatile("");
}

NOINLINE void *nap(void *unused) {
    usleep(700000);
    return unused;
}

NOINLINE void *ticker(void *unused) {
    for (int tick = 0; tick < 1500; tick++) {
        spin_briefly(0.04);
        usleep(300);
    }
    return unused;
}

NOINLINE void *worker(void *unused) {
    spin_briefly(1.2);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t napping, ticking, working;
    (void)argv;
    pthread_create(&napping, 0, nap, 0);
    pthread_create(&ticking, 0, ticker, 0);
    for (int started = 0; started < CROWD; started++) {
        if (argc > 1 && started == 100) kill(getppid(), SIGSTOP);
        if (argc > 1 && started == 200) kill(getppid(), SIGCONT);
        pthread_create(&working, 0, worker, 0);
        pthread_join(working, 0);
    }
    pthread_join(napping, 0);
    pthread_join(ticking, 0);
    return 0;
}
