/* Spends its time under an awkward kind of stack, chosen by the first argument. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#define MS 60
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define REPEAT(times) \
    for (double end = thread_cpu_ms() + MS; thread_cpu_ms() < end;) \
        for (int step = 0; step < (times); step++)

NOINLINE void spin(void) { SPIN(MS); }

NOINLINE void outer(void) {
    spin();
    KEEP_FRAME();
}

NOINLINE void read_clock(void) {
    struct timespec now;
    REPEAT(10000) clock_gettime(CLOCK_MONOTONIC, &now);
}

NOINLINE void handler(int number) {
    (void)number;
    spin();
    KEEP_FRAME();
}

/* Its first instruction faults, so the byte before the interrupted one is another function's. */
__asm__(".text\n.type faulting, @function\nfaulting: .cfi_startproc\n"
        "ud2\nret\n.cfi_endproc\n.size faulting, . - faulting");
void faulting(void);

NOINLINE void skip_fault(int number, siginfo_t *info, void *context) {
    (void)info;
    handler(number);
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
}

NOINLINE void interrupted(int flags) {
    static char other_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    struct sigaction action = {.sa_sigaction = skip_fault, .sa_flags = SA_SIGINFO | flags};
    sigaction(SIGILL, &action, NULL);
    faulting();
    KEEP_FRAME();
}

NOINLINE void recurse(int depth) {
    depth > 1 ? recurse(depth - 1) : spin();
    KEEP_FRAME();
}

NOINLINE void recurse_large(int depth) {
    char local[1024];
    ESCAPE(local);
    depth > 1 ? recurse_large(depth - 1) : spin();
    ESCAPE(local);
}

NOINLINE void hold_untouched(void) {
    char local[16 << 10];
    ESCAPE(local);
    spin();
    ESCAPE(local);
}

/* Gets below the part of the stack that the program's start has used. */
NOINLINE void far_down(void) {
    ESCAPE(alloca(1 << 20));
    hold_untouched();
    KEEP_FRAME();
}

NOINLINE void hold_large(void) {
    char local[128 << 10];
    memset(local, 1, sizeof local);
    ESCAPE(local);
    spin();
    ESCAPE(local);
}

/* Keeps its caller's frame pointer, so that the kernel's chain passes over that caller. */
NOINLINE __attribute__((optimize("omit-frame-pointer"))) void without_record(void) {
    hold_large();
    KEEP_FRAME();
}

NOINLINE void passed_over(void) {
    without_record();
    KEEP_FRAME();
}

/* Both at once need a second base register, and expressions in the tables. */
NOINLINE void realign(int size) {
    __attribute__((aligned(256))) char aligned[256];
    char *varying = alloca(size);
    ESCAPE(aligned);
    ESCAPE(varying);
    spin();
    KEEP_FRAME();
}

NOINLINE void never_return(void) {
    spin();
    exit(0);
}

NOINLINE void call_library(void) {
    REPEAT(100000) ESCAPE(sched_getcpu());
}

NOINLINE int compare(const void *a, const void *b) { return strcmp(a, b); }

NOINLINE void use_library(void) {
    static char words[200][24];
    REPEAT(1) {
        for (int i = 0; i < 200; i++) snprintf(words[i], 24, "%x %5d", rand(), i);
        qsort(words, 200, 24, compare);
        char *volatile copy = strdup(words[0]);
        free(copy);
    }
}

NOINLINE void *in_thread(void *function) {
    ((void (*)(void))function)();
    return NULL;
}

NOINLINE void start_thread_with(void (*function)(void)) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, function);
    pthread_join(thread, NULL);
}

NOINLINE void nothing(void) { KEEP_FRAME(); }

NOINLINE void come_and_go(void) {
    for (int i = 0; i < 60; i++) {
        start_thread_with(nothing);
        if ((i % 2 ? vfork() : fork()) == 0) _exit(execl("/proc/self/exe", "stacks", "none", NULL));
        wait(NULL);
    }
}

NOINLINE void generated(int keeps_record) {
    /* push %rbp; mov %rsp, %rbp (or mov %rbp, %rbp); call *%rdi; pop %rbp; ret */
    unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    if (!keeps_record) code[3] = 0xed;
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memcpy(page, code, sizeof code), 4096, PROT_READ | PROT_EXEC);
    ((void (*)(void (*)(void)))page)(spin);
    KEEP_FRAME();
}

/* Its tables do not mention that it pushes the address of a function. */
__asm__(".text\n.type misdescribed, @function\nmisdescribed: .cfi_startproc\n"
        "lea recurse+2(%rip), %rax\npush %rax\ncall spin\npop %rax\nret\n"
        ".cfi_endproc\n.size misdescribed, . - misdescribed");
void misdescribed(void);

#ifdef __GLIBC__
NOINLINE void in_coroutine(void) {
    static char stack[1 << 16];
    ucontext_t back, context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    context.uc_link = &back;
    makecontext(&context, outer, 0);
    swapcontext(&back, &context);
}
#endif

int main(int count, char **arguments) {
    int number = count > 2 ? atoi(arguments[2]) : 0;
#define ON(name) if (strcmp(arguments[1], name) == 0)
    ON("clock") read_clock();
    ON("signal") interrupted(0);
    ON("altstack") interrupted(SA_ONSTACK);
    ON("fork") if (fork() == 0) outer();
    ON("recurse") recurse(number);
    ON("recurse-large") recurse_large(number);
    ON("large") hold_large();
    ON("untouched") far_down();
    ON("large-thread") start_thread_with(hold_large);
    ON("mixed") passed_over();
    ON("realign") realign(count * 100);
    ON("noreturn") never_return();
    ON("plt") call_library();
    ON("library") use_library();
    ON("thread") start_thread_with(outer);
    ON("churn") come_and_go();
    ON("generated") generated(number);
    ON("misdescribed") misdescribed();
#ifdef __GLIBC__
    ON("coroutine") in_coroutine();
#endif
    return 0;
}
