//! What stays of a name from build to build.

use crate::symbol::Symbol;

/// Marks of the copies and pieces that compilers make of a function, each followed by a number.
const NUMBERED_CLONES: [&str; 10] = [
    "constprop",
    "isra",
    "part",
    "cold",
    "llvm",
    "lto_priv",
    "clone",
    "specialized",
    "localalias",
    "__uniq",
];
const BARE_CLONES: [&str; 5] = [".cold", ".localalias", ".argprom", ".argelim", ".retelim"];

/// A function's name without the marks of compiler clones, a Rust hash, and the functions that
/// share its code.
pub fn normalize(name: &str) -> &str {
    let shorter =
        |name: &&str| without_last_mark(name).filter(|rest| !rest.is_empty()).map(str::len);
    let mut name = crate::symbol::own_name(name);
    while let Some(length) = shorter(&name) {
        name = &name[..length];
    }
    name
}

fn without_last_mark(name: &str) -> Option<&str> {
    let is_hex = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if let Some((function, mark)) =
        name.strip_suffix(']').and_then(|rest| rest.rsplit_once(" [clone "))
    {
        let mut rest = mark;
        while let Some(shorter) = without_dotted_mark(rest) {
            rest = shorter;
        }
        return rest.is_empty().then_some(function);
    }
    let parts = name.len().checked_sub(16).and_then(|start| name.split_at_checked(start));
    let unhashed = parts.and_then(|(path, hash)| path.strip_suffix("::h").filter(|_| is_hex(hash)));
    unhashed.or_else(|| without_dotted_mark(name))
}

fn without_dotted_mark(name: &str) -> Option<&str> {
    if let Some(function) = BARE_CLONES.iter().find_map(|mark| name.strip_suffix(mark)) {
        return Some(function);
    }
    let (rest, number) = name.rsplit_once('.')?;
    let is_decimal = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    match rest.rsplit_once('.') {
        Some((function, "llvm")) if number.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            Some(function)
        }
        Some((function, mark)) if NUMBERED_CLONES.contains(&mark) => is_decimal.then_some(function),
        // Such as Go's `main.run.func1.2`, where the number tells closures apart.
        Some(_) => None,
        None => is_decimal.then_some(rest),
    }
}

/// `run` for `app::run(int) const`. Debug information has no more than that of a static function.
pub(super) fn bare(name: &str) -> &str {
    let name = name.rsplit_once("(anonymous namespace)::").map_or(name, |(_, rest)| rest);
    let path = name.split('(').next().unwrap_or(name);
    let type_arguments = path.find('<').unwrap_or(path.len());
    &path[path[..type_arguments].rfind("::").map_or(0, |at| at + 2)..]
}

/// The two ways in which Rust spells its symbols.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mangling {
    Legacy,
    V0,
}

impl Mangling {
    pub fn of(symbol: &Symbol) -> Option<Self> {
        let name = symbol.linkage_name.as_bytes();
        let is_hash = |tail: &[u8]| {
            tail.starts_with(b"17h")
                && tail[3..19].iter().all(u8::is_ascii_hexdigit)
                && tail[19] == b'E'
        };
        match name {
            [b'_', b'R', ..] if symbol.name != symbol.linkage_name => Some(Self::V0),
            [b'_', b'Z', b'N', ..] if name.windows(20).any(is_hash) => Some(Self::Legacy),
            _ => None,
        }
    }
}

/// As much of a Rust name as both manglings tell: no type arguments and no numbers of closures.
pub(super) fn in_either_mangling(name: &str) -> String {
    let mut name = without_type_arguments(name).replace("::{shim:vtable#0}", "{{vtable.shim}}");
    let is_inherent = |block: &str| !block.contains(" as ");
    if let Some((block, rest)) =
        name.split_once("::<impl ").and_then(|halves| halves.1.split_once(">::"))
    {
        name = match block.split_once(" for ") {
            Some((interface, implementor)) => format!("<{implementor} as {interface}>::{rest}"),
            None => format!("{block}::{rest}"),
        };
    } else if let Some((block, rest)) =
        name.strip_prefix('<').and_then(|rest| rest.split_once(">::"))
        && is_inherent(block)
    {
        name = format!("{block}::{rest}");
    }
    let parts = name.split("::");
    let parts = parts.map(|part| if part.starts_with("{closure#") { "{{closure}}" } else { part });
    parts.collect::<Vec<_>>().join("::")
}

fn without_type_arguments(name: &str) -> String {
    let (mut kept, mut depth, mut previous) = (String::new(), 0_usize, ' ');
    for (at, letter) in name.char_indices() {
        let follows_path = previous.is_alphanumeric() || matches!(previous, '_' | ':');
        match letter {
            '<' if depth > 0 => depth += 1,
            '<' if follows_path && !name[at..].starts_with("<impl ") => {
                kept.truncate(kept.trim_end_matches(':').len());
                depth = 1;
            }
            // Legacy names spell the arrow of a function type `.>`.
            '>' if depth > 0 && !matches!(previous, '-' | '.') => depth -= 1,
            _ if depth == 0 => kept.push(letter),
            _ => {}
        }
        previous = letter;
    }
    kept
}

/// A binary's name without versions and hashes: `libssl` for `libssl.so.3`.
pub(super) fn unversioned(name: &str) -> String {
    let (stem, kind) = name.split_once(".so").map_or((name, ""), |(stem, _)| (stem, ".so"));
    let is_hash = |part: &str| part.len() >= 8 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let parts = stem.split(['-', '_', '.']).filter(|part| !is_hash(part));
    let parts = parts.map(|part| part.trim_end_matches(|letter: char| letter.is_ascii_digit()));
    parts.filter(|part| !matches!(*part, "" | "v")).chain([kind]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clones_fold_and_other_names_stay() {
        for mark in [".cold", ".cold.1", ".isra.0.part.12.cold", ".llvm.8A1", ".lto_priv.0", ".7"] {
            assert_eq!(normalize(&format!("f{mark}")), "f");
        }
        assert_eq!(normalize("f(int) [clone .isra.0] [clone .cold]"), "f(int)");
        assert_eq!(normalize("a::f::h0123456789abcdef.llvm.1"), "a::f");
        for name in ["a.part", "main.run.func1.2", ".cold", "f@plt", "f() [clone ._omp_fn.0]"] {
            assert_eq!(normalize(name), name);
        }
    }

    #[test]
    fn manglings_meet() {
        for (legacy, v0) in [
            ("a::work", "a::work::<u32>"),
            ("a::Grid<T>::sum", "<a::Grid<fn() -> u8>>::sum"),
            ("<a::Grid<T> as a::Shape>::area", "<a::Grid<u8> as a::Shape>::area"),
            ("a::main::{{closure}}", "a::main::{closure#1}"),
            ("core::num::<impl u32>::pow", "<u32>::pow"),
            ("a::b::<impl a::Shape for u32>::area", "<u32 as a::Shape>::area"),
            ("core::ptr::drop_in_place<a::B<u8>>", "core::ptr::drop_in_place::<a::B<u8>>"),
        ] {
            assert_eq!(in_either_mangling(legacy), in_either_mangling(v0));
        }
        assert_ne!(
            in_either_mangling("<a::B as a::C>::f"),
            in_either_mangling("<a::D as a::C>::f")
        );
    }

    #[test]
    fn versions_go() {
        for (old, new) in [
            ("libssl.so.1.1", "libssl.so.3"),
            ("libc-2.31.so", "libc.so.6"),
            ("python3.9", "python3.12"),
            ("bench-0123456789abcdef", "bench-fedcba9876543210"),
        ] {
            assert_eq!(unversioned(old), unversioned(new));
        }
        assert_ne!(unversioned("libc.so.6"), unversioned("libm.so.6"));
        assert_eq!(bare("a::(anonymous namespace)::run<b::C>(int) const"), "run<b::C>");
    }
}
