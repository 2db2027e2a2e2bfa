/* Sixteen functions call each other 30 deep at random, so nearly every sample has a stack of its
   own. The argument is CPU seconds. -DREBUILT makes another build of the same functions. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#ifdef REBUILT
#define WORK 2200
#else
#define WORK 2000
#endif

#define EACH(make) \
    make(a) make(b) make(c) make(d) make(e) make(f) make(g) make(h) \
    make(i) make(j) make(k) make(l) make(m) make(n) make(o) make(p)

typedef void step(uint64_t dice, int depth);
#define DECLARE(name) static step step_##name;
#define LIST(name) step_##name,
EACH(DECLARE)
static step *const steps[] = {EACH(LIST)};
static const char *volatile last;

static uint64_t roll(uint64_t dice) { return dice * 6364136223846793005u + 1442695040888963407u; }

#define DEFINE(name)                                                              \
    __attribute__((noinline)) static void step_##name(uint64_t dice, int depth) { \
        if (depth) steps[dice >> 60](roll(dice), depth - 1);                      \
        else for (volatile int turn = 0; turn < WORK; turn++) {}                  \
        last = #name;                                                             \
    }
EACH(DEFINE)

int main(int argc, char **argv) {
    double seconds = argc > 1 ? atof(argv[1]) : 1;
    uint64_t seed = 0;
    while (clock() < seconds * CLOCKS_PER_SEC)
        for (int turn = 0; turn < 1000; turn++, seed += 0x9e3779b97f4a7c15u)
            steps[seed >> 60](roll(seed ^ seed >> 29), 29);
    return 0;
}
