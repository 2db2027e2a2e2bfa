// Recursion, exceptions, tail calls, templates and markers. It prints what probes must see.
#define _SDT_HAS_SEMAPHORES 1
#include <cstdio>
#include <string>
#include <sys/sdt.h>
#include <unistd.h>

#define CALLED __attribute__((noipa))

__attribute__((section(".probes"))) volatile unsigned short shop_sold_semaphore;
volatile long sink;

namespace shop {
struct Base {
    int serial;
};

template <typename T> struct Till : Base {
    CALLED void add(T amount, const std::string &name) { sink = amount + name.size(); }
};

// Each level sleeps for 2 ms, so that a call at depth N takes at least 2 (N + 1) ms.
CALLED int descend(int depth) {
    usleep(2000);
    int below = depth == 0 ? 0 : descend(depth - 1);
    sink = below;
    return below + 1;
}

CALLED int risky(int number) {
    if (number % 2)
        throw number;
    return number;
}

CALLED int last(int number) { return number * 2; }
CALLED int hand_over(int number) { return last(number + 1); }
} // namespace shop

int main() {
    shop::Till<int>{{7}}.add(-1, "short");
    shop::Till<unsigned char>{{8}}.add(200, "a name that lies on the heap");
    puts("add amount=-1 name=\"short\" serial=7");
    puts("add amount=200 name=\"a name that lies on the heap\" serial=8");
    sink = shop::descend(4);
    for (int number = 0; number < 4; number++) {
        try {
            printf("risky retval=%d\n", shop::risky(number));
        } catch (int) {
        }
        printf("hand_over retval=%d\n", shop::hand_over(number));
        if (shop_sold_semaphore) {
            const char *item = "pear";
            DTRACE_PROBE3(shop, sold, -number, item, 42);
        }
        printf("sold count=%d item=\"pear\" arg3=42\n", -number);
    }
}
