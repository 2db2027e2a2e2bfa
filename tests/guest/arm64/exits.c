/* Leaves functions in ways that cannot be probed in place, and passes a marker. It is built to
   return with `retaa`. Each call prints, after its probe's name, what the probe must see. */
#include <stdio.h>
#include <sys/sdt.h>

#define CALLED __attribute__((noipa))

CALLED int doubled(int number) { return 2 * number; }
CALLED int hand_over(int number) { return doubled(number + 1); }
CALLED int sign(int number) { return doubled(number) + 1; }

int main(void) {
    volatile long on_stack = 1L << 40;
    for (int number = 0; number < 3; number++) {
        printf("hand_over retval=%d\n", hand_over(number));
        printf("sign retval=%d\n", sign(number));
        DTRACE_PROBE3(shop, sold, -number, on_stack, 42);
        printf("sold arg1=%d arg2=%ld arg3=42\n", -number, on_stack);
    }
}
