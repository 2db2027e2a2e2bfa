/* Holds one untouched block of so many MB, while it sleeps for so many ms. */
#include <stdlib.h>
#include <unistd.h>

void *volatile block;

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    block = malloc(atol(argv[1]) * 1000000);
    usleep(atol(argv[2]) * 1000);
    free(block);
    return 0;
}
