/* Computes for 40 ms, and then keeps the kernel busy for as many ms as its argument says. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include "spin.h"

static char block[1 << 22];

int main(int argc, char **argv) {
    int zeros = open("/dev/zero", O_RDONLY);
    SPIN(40);
    for (double end = thread_cpu_ms() + atof(argv[argc - 1]); thread_cpu_ms() < end;)
        if (read(zeros, block, sizeof block) < 0) return 1;
    return 0;
}
