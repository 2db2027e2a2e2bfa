/* Code of a known shape, over which tests build samples. Labels name its instructions. */
__asm__(
    ".text\n"
    ".type caller, @function\n"
    "caller:   xor %eax, %eax\n"
    "top:      test $3, %dil\n"
    "skip:     jz join\n"
    "call_it:  call callee\n"
    "returned: add $1, %eax\n"
    "join:     add $2, %eax\n"
    "load:     mov (%rsi), %edx\n"
    "loaded:   add %edx, %eax\n"
    "compare:  cmp %eax, (%rsi)\n"
    "again:    jne top\n"
    "          .rept 40\n inc %eax\n .endr\n"
    "tail:     jmp callee\n"
    ".size caller, . - caller\n"
    ".type callee, @function\n"
    "callee:   inc %edx\n"
    "leave_it: ret\n"
    ".size callee, . - callee\n"
    ".type divider, @function\n"
    "divider:  xor %edx, %edx\n"
    "round:    test $7, %cl\n jz divided\n"
    "          test $8, %cl\n jz round\n"
    "divide:   div %rsi\n"
    "divided:  dec %rcx\n jnz round\n ret\n"
    ".size divider, . - divider\n");

void caller(void);
int main(void) { caller(); }
