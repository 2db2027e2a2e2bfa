// Does little but allocate: small blocks of many sizes, of which a thousand are live at a time.
#include <stdlib.h>

int main(void) {
    static void *volatile live[1024];
    unsigned state = 1;
    for (long count = 0; count < 20000000; count++) {
        state = state * 1664525 + 1013904223;
        free(live[count % 1024]);
        live[count % 1024] = malloc(8 + (state >> 25));
    }
    return 0;
}
