/* usage: churn PERCENT. Takes that share of a core for ever. Twenty times a second it starts a
 * thread and a process, and both it and the process generate code. Once a second it loads a copy of
 * ./churn.so under a new name, which it then removes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Stacks of varying depth, so that most samples have one of their own. */
__attribute__((noinline)) static unsigned descend(unsigned path, int depth) {
    if (depth == 0) {
        for (int step = 0; step < 20000; step++) __asm__ volatile("" : "+r"(path));
        return path;
    }
    if (path & 1) return descend(path >> 1, depth - 1) * 3 + 1;
    return descend(path >> 1, depth - 1) ^ path;
}

void work(double ms) {
    double end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + ms;
    for (unsigned path = end * 1e3; milliseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        path = descend(path, 10 + path % 20) + path * 1664525 + 1013904223;
}

#ifndef LIBRARY
static double share;

__attribute__((noinline, section("model"))) static void count_down(long steps) {
    while (steps--) __asm__ volatile("");
}
extern char __start_model[], __stop_model[];

static void run_generated_code(void) {
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, __start_model, __stop_model - __start_model);
    __builtin___clear_cache(code, code + 4096);
    mprotect(code, 4096, PROT_READ | PROT_EXEC);
    ((void (*)(long))code)(300000);
    munmap(code, 4096);
    count_down(1);
}

static void *in_thread(void *unused) {
    pthread_setname_np(pthread_self(), "brief");
    work(share);
    return unused;
}

static void in_new_library(long number) {
    char name[64];
    snprintf(name, sizeof name, "./churn-%d-%ld.so", getpid(), number);
    int from = open("churn.so", O_RDONLY), to = open(name, O_WRONLY | O_CREAT, 0700);
    sendfile(to, from, NULL, 1 << 20);
    close(from), close(to);
    void *library = dlopen(name, RTLD_NOW);
    ((void (*)(double))dlsym(library, "work"))(share);
    dlclose(library);
    if (number >= 5) {
        snprintf(name, sizeof name, "./churn-%d-%ld.so", getpid(), number - 5);
        unlink(name);
    }
}

int main(int count, char **arguments) {
    /* A round takes 50 ms, and has three parts. */
    share = atof(arguments[1]) / 2 / 3;
    if (count > 2) {
        run_generated_code();
        work(share);
        return 0;
    }
    for (long round = 0;; round++) {
        double end = milliseconds(CLOCK_MONOTONIC) + 50;
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
        if (fork() == 0) _exit(execl(arguments[0], arguments[0], arguments[1], "child", NULL));
        wait(NULL);
        run_generated_code();
        round % 20 ? work(share) : in_new_library(round / 20);
        double left = end - milliseconds(CLOCK_MONOTONIC);
        if (left > 0) usleep(left * 1e3);
    }
}
#endif
