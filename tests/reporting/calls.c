/* `leaf` gets 60 ms through `left` and 120 ms through five levels of `recurse`; 60 ms go to a
   function that is inlined in `host`. */
#include "spin.h"

NOINLINE void leaf(double ms) { SPIN(ms); }

NOINLINE void left(void) {
    leaf(60); /* the call in left */
    KEEP_FRAME();
}

NOINLINE void recurse(int depth) {
    if (depth) recurse(depth - 1); else leaf(120);
    KEEP_FRAME();
}

static inline __attribute__((always_inline)) void guest(void) { SPIN(60); }

NOINLINE void host(void) { guest(); }

int main(void) {
    left();
    recurse(4);
    host();
    return 0;
}
