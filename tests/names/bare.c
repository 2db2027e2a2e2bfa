/* Functions that are hard to name. With an argument, it runs `twin`, whose code `decoy` shares. */
#include "spin.h"

NOINLINE void decoy(void) { SPIN(60); }
NOINLINE void twin(void) { SPIN(60); }

/* Its samples fall on many addresses. */
NOINLINE static void wide(void) {
    for (double end = thread_cpu_ms() + 120; thread_cpu_ms() < end;)
        for (int step = 0; step < 1000; step++) __asm__ volatile(".rept 500\nnop\n.endr");
}

NOINLINE void exported(void) { SPIN(61); }

/* Only its unwind table tells its size. */
void sizeless(void);
__asm__(".pushsection .text\n.globl sizeless\n.type sizeless, @function\nsizeless:\n.cfi_startproc\n"
        "mov $200000, %ecx\n1: dec %ecx\njnz 1b\nret\n.cfi_endproc\n.popsection");

int main(int argc, char **argv) {
    if (argc > 2) decoy();
    if (argc > 1) return twin(), 0;
    wide();
    exported();
    for (double end = thread_cpu_ms() + 60; thread_cpu_ms() < end;) sizeless();
}
