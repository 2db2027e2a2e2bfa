//! Pieces of messages and labels that all layers need.

/// What follows a path's last slash.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `a, b, c and 4 more`. A lone fourth name takes no more room than its count.
pub fn some_of(names: impl IntoIterator<Item: AsRef<str>, IntoIter: ExactSizeIterator>) -> String {
    let mut names = names.into_iter();
    let shown = if names.len() == 4 { 4 } else { 3 };
    let first: Vec<_> = names.by_ref().take(shown).map(|name| name.as_ref().to_owned()).collect();
    match names.len() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_list_is_counted() {
        let lists = [0, 4, 5].map(|length| super::some_of(&["a", "b", "c", "d", "e"][..length]));
        assert_eq!(lists, ["", "a, b, c, d", "a, b, c and 2 more"]);
    }
}
