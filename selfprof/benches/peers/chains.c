/* Four functions call each other 20 deep along 256 paths. The argument is CPU seconds. */
#include <stdlib.h>
#include <time.h>

typedef void step(unsigned path, int depth);
static step north, east, south, west;
static step *const steps[] = {north, east, south, west};

#define STEP(name, work)                                                      \
    __attribute__((noinline, noclone)) static void name(unsigned path, int depth) { \
        if (depth) steps[(path >> depth % 4 * 2) & 3](path, depth - 1);       \
        else for (volatile int i = 0; i < work; i++) {}                       \
        __asm__ volatile("");                                                 \
    }

STEP(north, 4000)
STEP(east, 3000)
STEP(south, 2000)
STEP(west, 1000)

int main(int argc, char **argv) {
    double seconds = argc > 1 ? atof(argv[1]) : 1;
    while (clock() < seconds * CLOCKS_PER_SEC)
        for (unsigned path = 0; path < 256; path++) north(path, 19);
    return 0;
}
