/* Runs THREADS threads of 1 ms, four at a time; thread N first touches N % 4 * PAGES new pages. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static long pages;

static void *work(void *argument) {
    long place = (long)argument, page = getpagesize(), length = place * pages * page;
    char name[16];
    snprintf(name, sizeof name, "brief-%ld", place);
    pthread_setname_np(pthread_self(), name);
    if (length) {
        char *memory = mmap(NULL, length, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(memory, length, MADV_NOHUGEPAGE);
        for (long at = 0; at < length; at += page) memory[at] = 1;
    }
    while (thread_cpu_ms() < 1)
        for (int step = 0; step < 10000; step++) __asm__ volatile("");
    return NULL;
}

int main(int count, char **arguments) {
    pages = count > 2 ? atol(arguments[2]) : 0;
    for (long made = 0; made < atol(arguments[1]); made += 4) {
        pthread_t threads[4];
        for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, (void *)i);
        for (long i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    }
}
