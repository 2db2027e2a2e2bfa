// Own code between the standard library's: `compare` is called by std::sort, in a std::thread, and
// `copy_rows` spends its time in the C library.
#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "spin.h"

namespace warehouse::inventory::reconciliation {
using Shelves = std::map<std::string, std::vector<std::string>>;

template <typename Row> NOINLINE void weigh(const Row &, const Shelves &) { SPIN(25); }

NOINLINE bool compare(int left, int right) {
    SPIN(1);
    return left < right;
}

NOINLINE void copy_rows() {
    static char from[1 << 18], to[1 << 18];
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    for (double end = thread_cpu_ms() + 80; thread_cpu_ms() < end;)
        for (int round = 0; round < 50; round++) copy(to, from, sizeof to);
}

NOINLINE void work() {
    std::vector<int> numbers;
    for (int number = 0; number < 24; number++) numbers.push_back(number * 7 % 24);
    std::sort(numbers.begin(), numbers.end(), [](int a, int b) { return compare(a, b); });
    copy_rows();
    weigh(1, {});
    weigh(1.0, {});
    KEEP_FRAME();
}
}  // namespace warehouse::inventory::reconciliation

int main() { std::thread(warehouse::inventory::reconciliation::work).join(); }
