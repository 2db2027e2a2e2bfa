/* With NEW, `grows` does four times the work below an unchanged caller, and `gone` is gone. */
#include "spin.h"

#ifdef NEW
#define GROWTH 4
#else
#define GROWTH 1
NOINLINE void gone(void) { SPIN(50); }
#endif

NOINLINE void grows(void) { SPIN(60 * GROWTH); }
NOINLINE void stays(void) { SPIN(80); }

NOINLINE void caller(void) {
    grows();
    KEEP_FRAME();
}

int main(void) {
    caller();
    stays();
#ifndef NEW
    gone();
#endif
    return 0;
}
