/* Five functions of equal, fixed work. Usage: five STEPS PERCENT TURNS
 * `third` does PERCENT of its work, and the functions take TURNS turns each. */
#include <stdlib.h>

static volatile unsigned long sink;

#define WORK(name, factor)                                            \
    __attribute__((noinline, aligned(64))) void name(long steps) {    \
        unsigned long state = sink;                                   \
        while (steps-- > 0) state = (state ^ state >> 7) * factor + 1; \
        sink = state;                                                 \
    }

WORK(first, 1000003)
WORK(second, 1000033)
WORK(third, 1000037)
WORK(fourth, 1000039)
WORK(fifth, 1000081)

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    long turns = atol(argv[3]), steps = atol(argv[1]) / turns;
    while (turns-- > 0) {
        first(steps);
        second(steps);
        third(steps * atol(argv[2]) / 100);
        fourth(steps);
        fifth(steps);
    }
    return 0;
}
