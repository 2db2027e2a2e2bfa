/* Keeps generating code in new writable pages, as a JIT does. That code only calls `work`, so no
   sample falls in it. */
#include <string.h>
#include <sys/mman.h>
#include "spin.h"

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const char CALLER[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";

NOINLINE void work(void) { SPIN(20); }

int main(void) {
    for (int round = 0; round < 15; round++) {
        void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(code, CALLER, sizeof CALLER);
        ((void (*)(void (*)(void)))code)(work);
    }
    return 0;
}
