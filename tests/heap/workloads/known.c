// Allocates known amounts in functions of their own. The first argument chooses the scene.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))
#define MB 1000000L

static inline void *kept(void *block) {
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

APART static void tiny(long count) {
    while (count--) free(kept(malloc(16)));
    kept(0);
}
APART static void medium(long count) {
    while (count--) free(kept(malloc(30000)));
    kept(0);
}
APART static void huge(long count) {
    while (count--) free(kept(malloc(50 * MB)));
    kept(0);
}
APART static void *held(long bytes) { return kept(malloc(bytes)); }
APART static void leaks(long count, long bytes) {
    while (count--) kept(malloc(bytes));
}

APART static void *by_calloc(void) { return kept(calloc(7, 1000)); }
APART static void *by_realloc(void *old) { return kept(realloc(old, 90000)); }
APART static void *by_reallocarray(void *old) { return kept(reallocarray(old, 11, 1000)); }
APART static void *by_aligned_alloc(void) { return kept(aligned_alloc(256, 2560)); }
APART static void *by_memalign(void) { return kept(memalign(64, 333)); }
APART static void *by_valloc(void) { return kept(valloc(444)); }
APART static void *by_strdup(void) { return kept(strdup(kept("twelve bytes"))); }
APART static void *by_posix_memalign(void) {
    void *block;
    return posix_memalign(&block, 128, 555) == 0 ? kept(block) : NULL;
}
APART static void outlives_failure(void) {
    void *block = kept(malloc(777));
    if (kept(realloc(block, (size_t)kept((void *)(1L << 60))))) abort();
}

static void *in_thread(void *block) {
    pthread_setname_np(pthread_self(), "worker");
    free(block);
    leaks(100, 10);
    return NULL;
}

static void *churn(void *count) {
    tiny((long)count);
    return NULL;
}

APART static void in_coroutine(void) { kept(malloc(4321)); }

// Its stack ends where nothing may be read.
static void run_coroutine(void) {
    static ucontext_t outer, inner;
    char *stack = mmap(NULL, 1 << 17, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, 1 << 16, PROT_READ | PROT_WRITE);
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 1 << 16};
    inner.uc_link = &outer;
    makecontext(&inner, in_coroutine, 0);
    swapcontext(&outer, &inner);
}

// Writes over the rings' positions and the start of their contents, as a stray pointer might.
static void scribble(void) {
    unsigned *shared = shmat(atoi(getenv("SELFPROF_HEAP")), NULL, 0);
    for (int word = 32; word < 1 << 16; word++) shared[word] = (unsigned)rand();
}

int main(int count, char **words) {
    const char *scene = words[1];
    long number = count > 2 ? atol(words[2]) : 0;
    if (!strcmp(scene, "sizes")) {
        tiny(4 * MB);
        medium(2000);
        huge(3);
    } else if (!strcmp(scene, "forms")) {
        free(by_realloc(by_calloc()));
        free(by_reallocarray(NULL));
        void *blocks[] = {by_aligned_alloc(), by_memalign(), by_valloc(), by_strdup()};
        for (int index = 0; index < 4; index++) free(blocks[index]);
        by_posix_memalign();
        outlives_failure();
        tiny(100);
        run_coroutine();
    } else if (!strcmp(scene, "peak")) {
        leaks(2, 10 * MB);
        huge(1);
        void *block = held(80 * MB);
        free(block);
        leaks(1, 30 * MB);
        // A crash, or the kernel's answer to a lack of memory.
        if (number) {
            held(200 * MB);
            raise((int)number);
        }
    } else if (!strcmp(scene, "family")) {
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, held(5000));
        pthread_join(thread, NULL);
        void *inherited = held(3 * MB);
        if (fork() == 0) {
            free(inherited);
            leaks(1, 2 * MB);
            _exit(0);
        }
        wait(NULL);
        if (fork() == 0) {
            held(1 * MB);
            closefrom(3);
            execl(words[0], words[0], "successor", (char *)NULL);
        }
        wait(NULL);
    } else if (!strcmp(scene, "replaced")) {
        held(MB);
        execve("/bin/sleep", (char *[]){"sleep", "1.5", NULL}, (char *[]){NULL});
    } else if (!strcmp(scene, "successor")) {
        medium(3);
    } else if (!strcmp(scene, "burst")) {
        pthread_t threads[4];
        for (int index = 0; index < 4; index++) pthread_create(&threads[index], NULL, churn, (void *)number);
        for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
    } else if (!strcmp(scene, "orphaned")) {
        // Its recorder stops or dies, and it goes on.
        kill(getppid(), (int)number);
        tiny(100000);
        fclose(fopen("went-on", "w"));
        if (number == SIGSTOP) kill(getppid(), SIGCONT);
    } else if (!strcmp(scene, "plugin")) {
        tiny(1);
        int (*run)(void) = (int (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "run");
        return run();
    } else if (!strcmp(scene, "scribble")) {
        scribble();
        usleep(100000);
        tiny(10);
    } else if (!strcmp(scene, "service")) {
        held(40 * MB);
        void *early = held(9 * MB);
        usleep(1200000);
        free(early);
        medium(1);
    } else if (!strcmp(scene, "mapped")) {
        mmap(NULL, 100 * MB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        usleep(1000000);
    } else if (!strcmp(scene, "blocks")) {
        free(held(number * MB));
    }
    return 0;
}
