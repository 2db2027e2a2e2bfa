/* 200,000 functions call each other ten deep at random. The argument is CPU seconds. They are
   written for x86-64's assembler, since a compiler would take minutes. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

/* Each takes 32 bytes, so `choose` finds one by its number; it also rolls the dice in %rsi. */
__asm__(".pushsection .text\n"
        ".macro define\n"
        ".balign 32\n"
        ".type function_\\@, @function\n"
        "function_\\@: push %rbp; mov %rsp, %rbp; mov $400, %ecx\n"
        "1: dec %ecx; jnz 1b; dec %edi; js 2f; call choose; call *%rax\n"
        "2: pop %rbp; ret\n"
        ".size function_\\@, . - function_\\@\n"
        ".endm\n"
        ".balign 32\n"
        ".Lfirst: .rept 200000; define; .endr\n"
        ".type choose, @function\n"
        "choose: mov $6364136223846793005, %rax; imul %rax, %rsi; inc %rsi\n"
        "mov $200000, %eax; mul %rsi; shl $5, %rdx; lea .Lfirst(%rip), %rax; add %rdx, %rax; ret\n"
        ".size choose, . - choose\n"
        ".type descend, @function\n"
        "descend: call choose; jmp *%rax\n"
        ".size descend, . - descend\n"
        ".popsection\n");
void descend(int depth, uint64_t dice);

int main(int argc, char **argv) {
    double seconds = argc > 1 ? atof(argv[1]) : 1;
    uint64_t seed = 0;
    while (clock() < seconds * CLOCKS_PER_SEC)
        for (int turn = 0; turn < 1000; turn++) descend(9, seed += 0x9e3779b97f4a7c15u);
    return 0;
}
