/* A service that does what each line of its input says, and answers with a line when it has:
 *   old MS, new MS   a thread called `worker` spins in that function, which is in a library
 *   busy             it spins in `new_work` until the service ends
 *   churn N          N brief threads and processes come and go
 *   hold N, free     it allocates N blocks of a megabyte, or frees them
 *   crash            it dies of SIGSEGV
 * A thread called `sleeper` is blocked throughout. */
#define _GNU_SOURCE
#include "spin.h"

#ifdef LIBRARY
NOINLINE void old_work(int ms) { SPIN(ms); }
NOINLINE void new_work(int ms) { SPIN(ms + 0.001); }
#else
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t asked, done;
static void (*work)(int);
static int amount;

static void *serve(void *unused) {
    pthread_setname_np(pthread_self(), "worker");
    for (;;) {
        while (sem_wait(&asked)) {}
        work(amount);
        sem_post(&done);
    }
    return unused;
}

NOINLINE static void *sleep_throughout(void *unused) {
    pthread_setname_np(pthread_self(), "sleeper");
    for (;;) pause();
    return unused;
}

static void *be_brief(void *unused) { return unused; }

static void *volatile held[100];

NOINLINE void hold_blocks(int count) {
    while (count--) held[count] = malloc(1 << 20);
}

int main(void) {
    void *library = dlopen("./libwork.so", RTLD_NOW);
    pthread_t thread;
    pthread_create(&thread, NULL, serve, NULL);
    pthread_create(&thread, NULL, sleep_throughout, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    char line[64], word[16];
    while (fgets(line, sizeof line, stdin) && sscanf(line, "%15s %d", word, &amount) > 0) {
        if (!strcmp(word, "crash")) {
            setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
            raise(SIGSEGV);
        } else if (!strcmp(word, "hold")) {
            hold_blocks(amount);
        } else if (!strcmp(word, "free")) {
            for (int index = 0; index < 100; index++) free(held[index]), held[index] = NULL;
        } else if (!strcmp(word, "churn")) {
            for (int left = amount; left > 0; left--) {
                pthread_create(&thread, NULL, be_brief, NULL);
                pthread_join(thread, NULL);
                if (fork() == 0) _exit(0);
                wait(NULL);
            }
        } else {
            int is_endless = !strcmp(word, "busy");
            if (is_endless) amount = 120000;
            work = dlsym(library, strcmp(word, "old") ? "new_work" : "old_work");
            sem_post(&asked);
            while (!is_endless && sem_wait(&done)) {}
        }
        puts("done");
    }
}
#endif
