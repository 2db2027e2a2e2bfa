/* `hoard` holds 30 MB at its peak, and leaves 10 MB. */
#include <stdlib.h>

void *volatile blocks[3];

__attribute__((noinline)) void hoard(void) {
    for (int block = 0; block < 3; block++) blocks[block] = malloc(10000000);
    free(blocks[0]);
    free(blocks[1]);
}

int main(void) {
    hoard();
    return 0;
}
