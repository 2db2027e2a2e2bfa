/* Spends 60, 30 and 10% of its CPU time in three functions. The argument is the total in ms. */
#include <stdlib.h>
#include "spin.h"

NOINLINE void sixty(double total) { SPIN(0.6 * total); }
NOINLINE void thirty(double total) { SPIN(0.3 * total); }
NOINLINE void ten(double total) { SPIN(0.1 * total); }

int main(int argc, char **argv) {
    double total = argc > 1 ? atof(argv[1]) : 1000;
    sixty(total);
    thirty(total);
    ten(total);
    return 0;
}
