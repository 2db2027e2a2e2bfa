/* A 32-bit program that needs no 32-bit C library. */
void _start(void) {
    for (int step = 0; step < 200000000; step++) __asm__ volatile("");
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
