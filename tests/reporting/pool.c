/* A library's thread pool spends 60 ms itself, and calls the program's `job`, which calls the library
   again for 120 ms. */
#include <pthread.h>

#include "spin.h"

void digest(void);

NOINLINE void job(void) {
    digest();
    KEEP_FRAME();
}

#line 1 "/home/someone/vendor/pool.c"

NOINLINE void mix(void) { SPIN(120); }

NOINLINE void digest(void) {
    mix();
    KEEP_FRAME();
}

NOINLINE void find_work(void) { SPIN(60); }

NOINLINE void dispatch(void) {
    job();
    KEEP_FRAME();
}

void *worker(void *unused) {
    find_work();
    dispatch();
    return unused;
}

#line 1 "pool.c"

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    return pthread_join(thread, NULL);
}
