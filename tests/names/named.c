/* Spins in a function named by -DHOT, runs the shell command in its argument, spins again, and
   waits for the end of its input. */
#include <stdio.h>
#include <stdlib.h>
#include "spin.h"

#ifndef HOT
#define HOT hot
#endif

static inline __attribute__((always_inline)) void inlined(void) { SPIN(25); }

NOINLINE int before(int x) { return x + 1; }
static NOINLINE void HOT(void) { inlined(); }
NOINLINE int after(int x) { return x + 2; }

int main(int argc, char **argv) {
    HOT();
    if (argc > 1 && system(argv[1]) != 0) return 1;
    HOT();
    getchar();
    return argc > 9 ? before(argc) - after(argc) : 0;
}
