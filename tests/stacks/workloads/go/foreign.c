#include "_cgo_export.h"

__attribute__((noinline)) void c_leaf(void) {
    for (long step = 0; step < 200000; step++) __asm__ volatile("");
}

void c_spins(void) {
    c_leaf();
    __asm__ volatile("");
}

/* As optimised C may, it uses the frame pointer's register for something else. */
void c_takes_frame_pointer(void) {
    for (long step = 0; step < 200000; step++) __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
}

void c_takes_it_too(void) {
    for (long step = 0; step < 200001; step++) __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
}

void c_calls_back(void) {
    goCallback();
    __asm__ volatile("");
}
