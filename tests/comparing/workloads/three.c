/* Three functions of 100 ms each, but F2 times that in f2. With INLINE, f3 has no code of its own. */
#include "spin.h"

#ifndef F2
#define F2 1
#endif
#ifdef INLINE
#define THIRD static inline __attribute__((always_inline))
#else
#define THIRD static NOINLINE
#endif

NOINLINE void f1(void) { SPIN(100); }
NOINLINE void f2(void) { SPIN(100 * F2); }
THIRD void f3(void) { SPIN(100); }

int main(void) {
    f1();
    f2();
    f3();
    return 0;
}
