//! Which functions a typed name means.

use std::collections::BTreeSet;

use super::error::{Error, refuse};

const NAMES_OFFERED: usize = 5;

/// How well a typed name fits one of a binary; better fits are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// It leaves out the start of the path.
    Ending,
    /// It is the whole path, with or without parameters and generic arguments.
    Whole,
}

pub(super) fn fit(typed: &str, name: &str) -> Option<Fit> {
    let ends = |name: &str| name.strip_suffix(typed).is_some_and(|start| start.ends_with("::"));
    let plain = plain(name);
    let unsigned = without_parameters(name);
    if [name, &plain, unsigned].contains(&typed) {
        return Some(Fit::Whole);
    }
    (ends(name) || ends(&plain) || ends(unsigned)).then_some(Fit::Ending)
}

/// Whether a probe on `typed` could mean the function that `report` calls `name`.
pub(crate) fn names_function(typed: &str, name: &str) -> bool {
    fit(typed, name).is_some()
}

/// Whether `name` holds `pattern`, or with `*` and `?` whether it or its last word matches that.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    match glob::Pattern::new(pattern).ok().filter(|_| pattern.contains(['*', '?'])) {
        Some(glob) => glob.matches(name) || glob.matches(&last_word(name)),
        None => name.contains(pattern),
    }
}

/// Those of `candidates` that `typed` means; an error if they are different functions. Those in the
/// crate or namespace that is called like the `binary` go before those of its libraries.
pub(super) fn best<T>(
    typed: &str,
    binary: &str,
    candidates: Vec<(String, T)>,
) -> Result<Vec<(String, T)>, Error> {
    let mut fitting: Vec<_> = candidates
        .into_iter()
        .filter_map(|candidate| Some((fit(typed, &candidate.0)?, candidate)))
        .collect();
    let best = fitting.iter().map(|(fit, _)| *fit).max();
    fitting.retain(|(fit, _)| Some(*fit) == best);
    let root = format!("{}::", binary.replace('-', "_"));
    let is_own = |name: &str| plain(name).starts_with(&root);
    if best == Some(Fit::Ending) && fitting.iter().any(|(_, (name, _))| is_own(name)) {
        fitting.retain(|(_, (name, _))| is_own(name));
    }
    let paths: BTreeSet<_> = fitting.iter().map(|(_, (name, _))| plain(name)).collect();
    if best == Some(Fit::Ending) && paths.len() > 1 {
        let shown: Vec<_> = paths.iter().take(2 * NAMES_OFFERED).map(String::as_str).collect();
        refuse!("`{typed}` ends {} names; write more of one: {}", paths.len(), shown.join(", "));
    }
    Ok(fitting.into_iter().map(|(_, candidate)| candidate).collect())
}

fn without_parameters(name: &str) -> &str {
    let name = name.split(" [clone ").next().unwrap_or(name);
    let signature = name.trim_end_matches([' ', '&']).trim_end_matches(" const");
    let mut depth = 0_usize;
    for (at, letter) in signature.char_indices().rev() {
        match letter {
            ')' => depth += 1,
            '(' if depth == 1 => return &name[..at],
            _ if depth == 0 => break,
            '(' => depth -= 1,
            _ => {}
        }
    }
    name
}

/// A path alone: `<a::Stack<u8> as Drop>::drop::<T>` is `a::Stack::drop`.
pub(super) fn plain(name: &str) -> String {
    let name = without_parameters(name);
    let (name, operator) = match name.rfind("operator") {
        Some(at) if name[at + 8..].starts_with(['<', '>', '-']) => name.split_at(at),
        _ => (name, ""),
    };
    let (own, name) = name.strip_prefix('<').map_or((0, name), |rest| (1, rest));
    let mut plain = String::new();
    let mut depth = own;
    let mut shown = own;
    for (at, letter) in name.char_indices() {
        match letter {
            '<' => depth += 1,
            '>' if !name[..at].ends_with('-') && depth > 0 => {
                depth -= 1;
                shown = shown.min(depth);
            }
            ' ' if depth == own && name[at..].starts_with(" as ") => shown = 0,
            _ if depth == shown => plain.push(letter),
            _ => {}
        }
    }
    (plain + operator).replace("::::", "::").trim_end_matches("::").into()
}

/// The last part of a path, which is what debug information calls a function.
pub(super) fn last_word(name: &str) -> String {
    let plain = plain(name);
    plain.rsplit("::").next().unwrap_or_default().into()
}

/// `; did you mean …?` with the names that are nearest to `typed`, or nothing if all are far.
pub(super) fn nearest(typed: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let word = last_word(typed);
    let scored = known.into_iter().filter_map(|name| {
        let other = last_word(name.as_ref());
        let allowed = (word.len() / 3).max(1);
        let close = word.len().abs_diff(other.len()) <= allowed;
        let distance = close.then(|| strsim::osa_distance(&word, &other))?;
        (distance <= allowed).then(|| (distance, plain(name.as_ref())))
    });
    let scored: BTreeSet<_> = scored.collect();
    let names: Vec<_> = scored.iter().take(NAMES_OFFERED).map(|(_, name)| name.as_str()).collect();
    if names.is_empty() { String::new() } else { format!("; did you mean {}?", names.join(", ")) }
}

/// Whether `typed` is the path `file`, or its end.
pub(super) fn is_file(typed: &str, file: &str) -> bool {
    std::path::Path::new(file).ends_with(typed.trim_start_matches("./"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_ending_means_the_programs_own_function_if_that_is_one() {
        let meant = |typed, binary| {
            let names = ["my_app::run", "tokio::Driver::run", "my_app::a::new", "my_app::b::new"];
            let best = super::best(typed, binary, names.map(|name| (name.into(), name)).into());
            best.ok().map(|best| best.iter().map(|(_, name)| *name).collect::<Vec<_>>())
        };
        assert_eq!(meant("run", "my-app"), Some(vec!["my_app::run"]));
        assert_eq!(meant("Driver::run", "my-app"), Some(vec!["tokio::Driver::run"]));
        assert_eq!([meant("run", "other"), meant("new", "my-app")], [None, None]);
    }

    #[test]
    fn paths_lose_their_arguments() {
        for (name, plain) in [
            ("<a::Stack<u8> as core::ops::Drop<u8>>::drop::<T>", "a::Stack::drop"),
            ("<a::Stack<u8>>::push", "a::Stack::push"),
            ("a::call::<fn(u8) -> u8>::inner", "a::call::inner"),
            ("n::Box<int>::get(void (*)(int)) const", "n::Box::get"),
            ("A::operator<(A const&)", "A::operator<"),
            ("A::operator()(int)", "A::operator()"),
            ("work(int) [clone .isra.0]", "work"),
        ] {
            assert_eq!(super::plain(name), plain);
        }
    }
}
