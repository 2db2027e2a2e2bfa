//! Which crates of a Rust binary are dependencies, without its debug information.

use hashbrown::HashSet;
use memchr::memmem;

use super::rules::Language;
use crate::load::Catalog;
use crate::symbol::Symbolizer;

const REGISTRY: &[u8] = b"/registry/src/";

/// Notes the dependencies of each Rust binary among the functions from `first` on. Reading lines
/// would slow every flat report, and the paths for panic messages name nearly all of them too.
pub(in crate::load) fn note_dependencies(
    catalog: &mut Catalog,
    first: usize,
    symbolizer: &Symbolizer,
) {
    let Catalog { functions, modules, dependencies, .. } = catalog;
    for function in functions[first..].iter().filter(|new| Language::of(new) == Language::Rust) {
        dependencies.entry(function.module).or_insert_with(|| {
            let names = symbolizer.names(&modules[function.module.0 as usize].key).ok();
            let constants =
                names.as_ref().and_then(|names| names.binary().elf.contents_of(".rodata"));
            constants.map_or_else(HashSet::new, |bytes| crates_in(bytes))
        });
    }
}

/// The crates in paths such as `…/registry/src/INDEX/regex-lite-0.1.7/src/lib.rs`.
fn crates_in(bytes: &[u8]) -> HashSet<String> {
    const LONGEST_START: usize = 200;
    let name_at = |at: usize| {
        let path = &bytes[at + REGISTRY.len()..bytes.len().min(at + LONGEST_START)];
        let folder = str::from_utf8(path.split(|byte| *byte == b'/').nth(1)?).ok()?;
        Some(super::rules::crate_of_folder(folder))
    };
    memmem::find_iter(bytes, REGISTRY).filter_map(name_at).collect()
}
