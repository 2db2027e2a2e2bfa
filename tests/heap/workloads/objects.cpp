// Each form of `new` in a function of its own. It is a program, and also a plugin for `known.c`.
#include <cstddef>
#include <new>

#define APART extern "C" __attribute__((noinline))

template <typename Type> static Type *kept(Type *block) {
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

struct Plain {
    char bytes[1000];
};
struct alignas(256) Aligned {
    char bytes[512];
};

APART void by_new(long count) {
    while (count--) delete kept(new Plain);
}
APART void by_new_array() { kept(new char[2000]); }
APART void by_nothrow() { delete[] kept(new (std::nothrow) char[3000]); }
APART void by_aligned() { delete kept(new Aligned); }

APART bool is_refused(std::size_t size) {
    try {
        kept(new char[size]);
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

APART int run() {
#ifndef ALLOCATOR_ABORTS
    if (!is_refused((std::size_t)kept((char *)(1L << 60)))) return 1;
#endif
    by_new(10);
    by_new_array();
    by_nothrow();
    by_aligned();
    return 0;
}

int main(int count, char **) {
    if (count > 1) by_new(200000);
    return run();
}
