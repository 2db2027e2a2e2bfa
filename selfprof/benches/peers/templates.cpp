// Work for a compiler: containers, variants and regular expressions, for each of many types.
#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

template <std::size_t Width> struct Ledger {
    using Key = std::array<short, Width + 1>;
    using Cell = std::variant<Key, double, std::string>;

    static std::size_t balance(const std::string &text) {
        std::map<Key, std::vector<Cell>> pages;
        std::unordered_map<std::string, std::function<Cell(Key)>> rules;
        rules[text] = [](Key key) { return Cell(key); };
        std::istringstream words(text);
        for (std::string word; words >> word;) {
            auto &page = pages[Key{static_cast<short>(word.size())}];
            page.push_back(rules.count(word) ? rules[word](Key{}) : Cell(word));
            std::stable_sort(page.begin(), page.end());
        }
        return pages.size();
    }
};

template <std::size_t... Widths>
std::size_t balance_all(const std::string &text, std::index_sequence<Widths...>) {
    return (Ledger<Widths>::balance(text) + ...);
}

int main(int, char **argv) {
    std::string text = std::regex_replace(argv[0], std::regex("[/.]+"), " ");
    return balance_all(text, std::make_index_sequence<8>()) == 0;
}
