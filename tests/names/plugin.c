/* As a library, spins in a function named by -DHOT. As a program, runs each library in turn. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include "spin.h"

#ifdef HOT
static NOINLINE void HOT(double ms) { SPIN(ms); }
void run(double ms) { HOT(ms); KEEP_FRAME(); }
#else
int main(int argc, char **argv) {
    for (int i = 1; i + 1 < argc; i += 2) {
        void *library = dlopen(argv[i], RTLD_NOW);
        void (*run)(double) = dlsym(library, "run");
        printf("%p\n", run);
        run(atof(argv[i + 1]));
        dlclose(library);
    }
}
#endif
