//! Names in Markdown.

use super::printable;

/// Text in which Markdown finds no markup, link, mention or cell border.
pub fn in_markdown(text: &str) -> String {
    let text = printable(text);
    if !text.contains(|letter| "\\`*_[]<>|&~#@$!".contains(letter)) && !text.contains("://") {
        return text.into();
    }
    // Only a code span keeps a forge from linking `@name`; its fence must outgrow any within.
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, gap) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_stay_text() {
        let shown = ["main", "a<T>::b", "f@plt", "`x`\n"].map(super::in_markdown);
        assert_eq!(shown, ["main", "`a<T>::b`", "`f@plt`", "`` `x`\\n ``"]);
    }
}
