// Word enter_slowly(Word, Word, Word, enum Hook, size_t)
//
// Hooks jump here, so the preserved registers are still those of the allocator's caller. They are
// saved in the order that `protocol.h` gives, and passed to `allocate_slowly` as a sixth argument.

    .text
    .globl enter_slowly
    .hidden enter_slowly
    .type enter_slowly, %function
enter_slowly:
    .cfi_startproc
    .cfi_personality 0x1b, leave_by_exception
#if defined(__x86_64__)
    sub $72, %rsp
    .cfi_adjust_cfa_offset 72
    mov 72(%rsp), %rax
    mov %rax, 0(%rsp)
    lea 80(%rsp), %rax
    mov %rax, 8(%rsp)
    mov %rbp, 16(%rsp)
    mov %rbx, 24(%rsp)
    mov %r12, 32(%rsp)
    mov %r13, 40(%rsp)
    mov %r14, 48(%rsp)
    mov %r15, 56(%rsp)
    mov %rsp, %r9
    call allocate_slowly
    add $72, %rsp
    .cfi_adjust_cfa_offset -72
#elif defined(__aarch64__)
    stp x29, x30, [sp, #-128]!
    .cfi_def_cfa_offset 128
    .cfi_offset x29, -128
    .cfi_offset x30, -120
    add x9, sp, #128
    stp x30, x9, [sp, #16]
    stp x29, x19, [sp, #32]
    stp x20, x21, [sp, #48]
    stp x22, x23, [sp, #64]
    stp x24, x25, [sp, #80]
    stp x26, x27, [sp, #96]
    str x28, [sp, #112]
    mov x29, sp
    add x5, sp, #16
    bl allocate_slowly
    ldp x29, x30, [sp], #128
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
#endif
    ret
    .cfi_endproc
    .size enter_slowly, . - enter_slowly

    .section .note.GNU-stack, "", %progbits
