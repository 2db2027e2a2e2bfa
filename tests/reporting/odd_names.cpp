// Names that tools which read stacks line by line tend to mangle.
#include "spin.h"

namespace {
struct Pointer {
    NOINLINE Pointer *operator->() {
        SPIN(30);
        return this;
    }
    template <class T> NOINLINE void work(T, const char *) { SPIN(30); }
};
}

int main() {
    Pointer pointer;
    pointer->work(1.0, "");
    auto lambda = [](int ms) NOINLINE { SPIN(ms); };
    lambda(30);
    return 0;
}
