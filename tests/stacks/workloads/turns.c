/* `left` and `right` take turns in calling `huge`, whose frame no copy can span, at one address.
 * Its callee tells whose turn it is. The arguments: the microseconds of each one's turn, the
 * milliseconds in all, and `pointer` to call `huge` through one, or `deep` for many small frames
 * in its place. Both callers hand those the same item, which is new in each round. */
#include <stdlib.h>
#include <string.h>
#include "spin.h"

#define WORK(us)                                                     \
    for (double end = thread_cpu_ms() + (us) / 1e3; thread_cpu_ms() < end;) \
        for (int step = 0; step < 20000; step++) __asm__ volatile("")

static volatile int side;

NOINLINE void for_left(double us) { WORK(us); side = 1; }
NOINLINE void for_right(double us) { WORK(us); side = 2; }

NOINLINE void huge(void (*work)(double), double us) {
    volatile char frame[300000];
    frame[0] = 0;
    work(us);
    side += frame[0];
}

static void (*volatile pointer)(void (*)(double), double);
static char *volatile item;

NOINLINE void descend(char *node, int depth, void (*work)(double), double us) {
    volatile char frame[1000];
    frame[0] = 0;
    depth ? descend(node + 8, depth - 1, work, us) : work(us);
    side += frame[0] + (node == item) + depth;
}

NOINLINE void huge_descent(void (*work)(double), double us) {
    descend(item, 80, work, us);
    side += 1;
}

NOINLINE void left(double us) { pointer ? pointer(for_left, us) : huge(for_left, us); side += 1; }
NOINLINE void right(double us) { pointer ? pointer(for_right, us) : huge(for_right, us); side += 2; }

int main(int argc, char **argv) {
    if (argc > 4 && !strcmp(argv[4], "pointer")) pointer = huge;
    if (argc > 4 && !strcmp(argv[4], "deep")) pointer = huge_descent;
    double lefts = atof(argv[1]), rights = atof(argv[2]), all = atof(argv[3]);
    do item = malloc(1000), left(lefts), right(rights);
    while (thread_cpu_ms() < all);
    return 0;
}
