/* Spends a known amount of the calling thread's CPU time, however busy the machine is. */
#pragma once
#include <time.h>

#define NOINLINE __attribute__((noinline))
/* After a call, keeps the compiler from turning it into a jump. */
#define KEEP_FRAME() __asm__ volatile("")

static inline __attribute__((always_inline)) double thread_cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* A macro, so that the time belongs to the function and the line that use it. */
#define SPIN(ms)                                                                       \
    for (double spin_end = thread_cpu_ms() + (ms); thread_cpu_ms() < spin_end;)       \
        for (long spin_step = 0; spin_step < 200000; spin_step++) __asm__ volatile("")
