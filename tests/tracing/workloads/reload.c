/* Loads two libraries of one size in turn, which land at one address, and then runs its arguments.
 * Built with -DWORK=NAME, it is such a library. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>
#include "spin.h"

#ifdef WORK
NOINLINE void WORK(void) { SPIN(3); }
#else
static inline __attribute__((always_inline)) void use(const char *path, const char *name) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) exit(1);
    ((void (*)(void))dlsym(library, name))();
    dlclose(library);
}

NOINLINE void use_left(void) { use("./left.so", "in_left"); KEEP_FRAME(); }
NOINLINE void use_rite(void) { use("./rite.so", "in_rite"); KEEP_FRAME(); }

int main(int argc, char **argv) {
    for (int round = 0; round < 60; round++) use_left(), use_rite();
    return argc > 1 ? execv(argv[1], argv + 1) : 0;
}
#endif
