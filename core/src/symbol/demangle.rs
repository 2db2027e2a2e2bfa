//! Readable names for Rust and C++ symbols.

use std::borrow::Cow;
use std::fmt::{self, Write};

use cpp_demangle::DemangleOptions;

/// Back references let a short symbol stand for an endless name.
const MAX_NAME_BYTES: usize = 64 << 10;

/// The name that a symbol stands for, or the symbol itself if it is not mangled.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    if !symbol.starts_with("_Z") && !symbol.starts_with("_R") {
        return symbol.into();
    }
    let (mangled, suffix) = symbol.split_at(symbol.find('@').unwrap_or(symbol.len()));
    let mut name = Bounded(String::new());
    let written = match rustc_demangle::try_demangle(mangled) {
        Ok(rust) if !is_cpp_anonymous(mangled) => write!(name, "{rust:#}").is_ok(),
        _ => cpp_demangle::Symbol::new(mangled).is_ok_and(|cpp| {
            cpp.structured_demangle(&mut name, &DemangleOptions::new().no_return_type()).is_ok()
        }),
    };
    if written { (name.0 + suffix).into() } else { symbol.into() }
}

fn is_cpp_anonymous(mangled: &str) -> bool {
    mangled.starts_with("_ZN12_GLOBAL__N_")
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_NAME_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_are_readable_and_distinct() {
        for (symbol, name) in [
            ("main", "main"),
            ("_Z4worki", "work(int)"),
            ("_Z4workd", "work(double)"),
            ("_Z4workIiEvT_", "work<int>(int)"),
            ("_Znwm@plt", "operator new(unsigned long)@plt"),
            ("_Z4worki.cold", "work(int) [clone .cold]"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write"),
            ("_RNvCs1234_7mycrate3foo", "mycrate::foo"),
            ("_Znonsense", "_Znonsense"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }
}
