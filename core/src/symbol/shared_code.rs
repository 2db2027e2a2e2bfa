//! Functions that a compiler or linker folded into one, because their code is the same. A sample
//! there may belong to any of them, so its name must not blame just one.

use super::demangle;
use super::table::Binding;

const NAMES_SHOWN: usize = 2;

/// What follows a function's name if others share its code.
const SHARED_CODE_MARK: &str = " (same code as ";

/// A function's name without those of the functions that share its code.
pub(crate) fn own_name(name: &str) -> &str {
    name.split_once(SHARED_CODE_MARK).map_or(name, |(own, _)| own)
}

/// Whether another symbol at a function's address may be a function of its own. Aliases that a
/// programmer declares are weak, reserved or versioned, or belong to a versioned interface.
pub(super) fn may_be_folded(name: &[u8], binding: Binding, has_versions: bool) -> bool {
    if name.starts_with(b"_Z") || name.starts_with(b"_R") {
        return !name.ends_with(b".localalias");
    }
    let is_private = binding != Binding::Weak && !has_versions;
    is_private && !name.starts_with(b"_") && !name.contains(&b'@') && !name.contains(&b'.')
}

/// `name`, and the `others` that share its code, if any is called differently.
pub(super) fn name_of_all<'a>(
    name: &str,
    others: impl Iterator<Item = &'a [u8]>,
) -> Option<String> {
    let readable = |other| demangle(&String::from_utf8_lossy(other)).into_owned();
    // The C library's functions for large files are aliases on 64-bit machines.
    let is_other = |other: &String| other != name && other.strip_suffix("64") != Some(name);
    let mut others: Vec<_> = others.map(readable).filter(is_other).collect();
    others.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    others.dedup();
    let (shown, more) = others.split_at(others.len().min(NAMES_SHOWN));
    let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
    (!shown.is_empty()).then(|| format!("{name}{SHARED_CODE_MARK}{}{more})", shown.join(", ")))
}
