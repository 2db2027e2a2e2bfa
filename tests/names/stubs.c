/* Calls the C library through each kind of PLT stub. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include "spin.h"

static int chosen(int x) { return x; }
static void *choose(void) { return chosen; }
int indirect(int) __attribute__((ifunc("choose")));

int main(int argc, char **argv) {
    /* Taking its address moves a function's stub to .plt.got. */
    void *volatile taken = labs;
    for (double end = thread_cpu_ms() + 150; thread_cpu_ms() < end;)
        for (int step = 0; step < 100000; step++) argc = abs(argc);
    return indirect(argc) + labs(argc) == 0 && taken && puts(argv[0]);
}
