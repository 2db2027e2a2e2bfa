/* A 32-bit program that needs no 32-bit C library. */
#define NOINLINE __attribute__((noinline))

NOINLINE void inner(void) {
    for (volatile int step = 0; step < 100000000; step++) {}
}

/* Realigning the stack puts expressions into the tables. */
NOINLINE void outer(int size) {
    __attribute__((aligned(64))) char aligned[64];
    __asm__ volatile("" : : "r"(aligned), "r"(__builtin_alloca(size)) : "memory");
    inner();
    __asm__ volatile("");
}

NOINLINE void start(void) {
    volatile int size = 100;
    outer(size);
    __asm__ volatile("");
}

__asm__(".text\n.globl _start\n.type _start, @function\n_start: .cfi_startproc\n.cfi_undefined eip\n"
        "xor %ebp, %ebp\ncall start\nmov $1, %eax\nxor %ebx, %ebx\nint $0x80\n"
        ".cfi_endproc\n.size _start, . - _start");
