/* About 100 ms in each function, but F2 times that in f2. Equal times would let them be merged. */
#include "spin.h"

#ifndef F2
#define F2 1
#endif
#ifdef INLINE
#define THIRD static inline __attribute__((always_inline))
#else
#define THIRD static NOINLINE
#endif

NOINLINE void f1(void) { SPIN(99); }
NOINLINE void f2(void) { SPIN(100 * F2); }
THIRD void f3(void) { SPIN(101); }

int main(void) {
    f1();
    f2();
    f3();
    return 0;
}
