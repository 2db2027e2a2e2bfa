/* Spends the same CPU time, given in ms, under each kind of stack that is awkward on arm64. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "spin.h"

#define ESCAPE(value) __asm__ volatile("" : : "r"(value) : "memory")
#define REPEAT(times) \
    for (double end = thread_cpu_ms() + ms; thread_cpu_ms() < end;) \
        for (int step = 0; step < (times); step++)

static double ms;

/* Its return address never leaves the link register. */
NOINLINE long leaf(long number) {
    for (int step = 0; step < 3; step++) __asm__ volatile("sdiv %0, %0, %1" : "+r"(number) : "r"(3L));
    return number;
}

/* Nearly all of it is prologue and epilogue. */
NOINLINE long brief(long number) {
    long local[8];
    ESCAPE(local);
    return leaf(number) + number;
}

NOINLINE void call_briefly(void) { REPEAT(5000) ESCAPE(brief(step)); }

NOINLINE void read_clock(void) {
    struct timespec now;
    REPEAT(1000) clock_gettime(CLOCK_MONOTONIC, &now);
}

NOINLINE void call_stub(void) { REPEAT(5000) ESCAPE(rand_r(&(unsigned){1})); }

NOINLINE int compare(const void *a, const void *b) { return strcmp(a, b) * 2; }

NOINLINE void use_library(void) {
    static char words[50][24];
    REPEAT(1) {
        for (int word = 0; word < 50; word++) snprintf(words[word], 24, "%x %f", rand(), word / 7.0);
        qsort(words, 50, 24, compare);
    }
}

NOINLINE void spin(void) { REPEAT(20000) KEEP_FRAME(); }

/* A leaf whose first instruction faults: only the signal's frame holds its return address. */
__asm__(".text\n.type faulting, %function\nfaulting: .cfi_startproc\n"
        "udf #0\nret\n.cfi_endproc\n.size faulting, . - faulting");
void faulting(void);

NOINLINE void handler(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    spin();
    ((ucontext_t *)context)->uc_mcontext.pc += 4;
}

NOINLINE void interrupted(void) {
    sigaction(SIGILL, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
    faulting();
    KEEP_FRAME();
}

NOINLINE void grow(int size) {
    ESCAPE(alloca(size));
    spin();
    KEEP_FRAME();
}

NOINLINE void *in_thread(void *unused) {
    spin();
    KEEP_FRAME();
    return unused;
}

/* Its frame record does not end its frame, and neither does that of the code that it makes. */
NOINLINE void generated(int size) {
    /* stp x29, x30, [sp, #-48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #48; ret */
    unsigned code[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0};
    ESCAPE(alloca(size));
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memcpy(page, code, sizeof code), 4096, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(page, page + sizeof code);
    ((void (*)(void (*)(void)))page)(spin);
    KEEP_FRAME();
}

int main(int count, char **words) {
    ms = atof(words[1]);
    call_briefly();
    read_clock();
    call_stub();
    use_library();
    interrupted();
    grow(100 * count);
    generated(100 * count);
    pthread_t thread;
    return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
}
