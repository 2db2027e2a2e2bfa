/* Loops that each have one slow instruction, written in assembly so that no compiler moves it.
   The argument is the CPU time of each in ms. */
#include <stdlib.h>
#include <sys/mman.h>
#include "spin.h"

#define FOR_MS(ms) for (double end = thread_cpu_ms() + (ms); thread_cpu_ms() < end;)
#define LOOP(body, ...)                                                                  \
    long left = 100000, a = 1, d = 0;                                                    \
    __asm__ volatile("1:\n" body : "+c"(left), "+a"(a), "+d"(d) : __VA_ARGS__ : "memory", "cc", "r8")
#define AGAIN "dec %%rcx\n jnz 1b\n"
/* The dividend is large and depends on the last quotient, so no CPU finds a short cut. */
#define DIVIDEND "bts $62, %%rax\n mov $2, %%edx\n"

NOINLINE void division(void) {
    LOOP(DIVIDEND "div %%rsi\n add $1, %%r8\n" AGAIN, "S"(7L)); /* divides */
}

NOINLINE void locked_add(long *counter) {
    LOOP("add $1, %%r8\n lock addq $1, (%%rsi)\n add $1, %%r8\n" AGAIN, "S"(counter));
}

NOINLINE void *pointer_chase(void *node) {
    long left = 20000;
    __asm__ volatile("1: mov (%%rax), %%rax\n add $1, %%r8\n" AGAIN : "+a"(node), "+c"(left) : : "memory", "cc", "r8");
    return node;
}

/* The instruction after the division is also the target of a jump. */
NOINLINE void ends_block(void) {
    LOOP(DIVIDEND "test $7, %%cl\n jz 2f\n div %%rsi\n 2: add $1, %%r8\n" AGAIN, "S"(7L));
}

/* The instruction that runs after the division lies at the top of the loop. */
NOINLINE void ends_loop(void) {
    LOOP("dec %%rcx\n jz 2f\n" DIVIDEND "div %%rsi\n jmp 1b\n 2:", "S"(7L));
}

NOINLINE void touch_pages(volatile char *pages, long count) {
    for (long page = 0; page < count; page++)
        pages[page * 4096] = 1; /* faults */
}

static void *ring(long count) {
    void **nodes = calloc(count, 64);
    for (long at = 0; at < count; at++) nodes[8 * at] = &nodes[8 * ((at * 1664525 + 1013904223) % count)];
    return nodes;
}

int main(int argc, char **argv) {
    double ms = argc > 1 ? atof(argv[1]) : 200;
    long counter = 0;
    void *node = ring(1 << 18);
    FOR_MS(ms) division();
    FOR_MS(ms) locked_add(&counter);
    FOR_MS(ms) node = pointer_chase(node);
    FOR_MS(ms) ends_block();
    FOR_MS(ms) ends_loop();
    char *pages = mmap(0, 500 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, 500 * 4096, MADV_NOHUGEPAGE);
    touch_pages(pages, 499 + (argc > 0));
    return 0;
}
