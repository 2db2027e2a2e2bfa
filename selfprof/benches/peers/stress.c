/* Loads that strain a recorder: `threads N`, `processes N`, or `switches N`. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t all_alive;
static long count;

static void *spin(void *unused) {
    pthread_barrier_wait(&all_alive);
    for (volatile long i = 0; i < 1000000; i++) {}
    return unused;
}

static void *take_turns(void *unused) {
    for (long i = 0; i < count / 2; i++) sched_yield();
    return unused;
}

static int run_threads(long threads, void *(*body)(void *)) {
    pthread_t *ids = calloc(threads, sizeof *ids);
    pthread_barrier_init(&all_alive, NULL, threads);
    for (long i = 0; i < threads; i++)
        if (pthread_create(&ids[i], NULL, body, NULL)) return 1;
    for (long i = 0; i < threads; i++) pthread_join(ids[i], NULL);
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    count = atol(argv[2]);
    if (!strcmp(argv[1], "threads")) return run_threads(count, spin);
    if (!strcmp(argv[1], "switches")) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        return sched_setaffinity(0, sizeof one, &one) || run_threads(2, take_turns);
    }
    for (long i = 0; i < count; i++) {
        if (!fork()) _exit(execl(argv[0], argv[0], "threads", "1", NULL));
        wait(NULL);
    }
    return 0;
}
