// Built twice, with and without -DSECOND: two static functions of one name, and two overloads.
#include "spin.h"

extern "C" {
#ifdef SECOND
static NOINLINE void twin() { SPIN(40); }
void second() { twin(); }
#else
static NOINLINE void twin() { SPIN(41); }
void second();
#endif
}

#ifndef SECOND
NOINLINE void overloaded(int) { SPIN(42); }
NOINLINE void overloaded(double) { SPIN(43); }

int main() {
    twin();
    second();
    overloaded(1);
    overloaded(1.0);
}
#endif
