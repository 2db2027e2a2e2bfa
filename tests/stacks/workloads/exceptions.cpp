// Throws through templates and destructors, for the milliseconds of CPU time given as its argument.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "spin.h"

template <int Depth> NOINLINE long descend(std::map<std::string, long> &seen, long value) {
    std::vector<long> values(16, value);
    std::generate(values.begin(), values.end(), std::rand);
    std::sort(values.begin(), values.end());
    seen[std::to_string(values[3] % 500)] += value;
    if constexpr (Depth == 0) {
        if (value % 2) throw std::runtime_error("odd: " + std::to_string(value));
        return values[0];
    } else {
        return descend<Depth - 1>(seen, value) ^ values[1];
    }
}

int main(int, char **arguments) {
    std::map<std::string, long> seen;
    for (double end = thread_cpu_ms() + std::atoi(arguments[1]); thread_cpu_ms() < end;) {
        for (long value = 0; value < 100; value++) {
            try {
                descend<4>(seen, value);
            } catch (const std::exception &error) {
                seen[error.what()]++;
            }
        }
    }
}
