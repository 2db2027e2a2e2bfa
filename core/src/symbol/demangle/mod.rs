//! Readable names for the symbols of Rust, C++, D and OCaml.

mod dlang;

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::Mutex;
use std::sync::mpsc::channel;
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use cpp_demangle::error::Error as CppError;
use cpp_demangle::{DemangleOptions, ParseOptions};

use crate::binary::lock;

/// Back references let a short symbol stand for an endless name, so a longer one is cut off.
const MAX_NAME_BYTES: usize = 64 << 10;

/// The depths to which the C++ demangler may recurse on any thread, and on one with a large stack.
/// The latter is enough for templates that nest 250 deep.
const USUAL_DEPTH: u32 = 96;
const GREATEST_DEPTH: u32 = 2048;
const LARGE_STACK_BYTES: usize = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(2);

/// The name that a symbol stands for, or the symbol itself if it is not mangled.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    let (mangled, suffix) = symbol.split_at(symbol.find('@').unwrap_or(symbol.len()));
    let name = match mangled.as_bytes() {
        [b'_', b'Z' | b'R', ..] => rust(mangled).or_else(|| cpp(mangled)),
        [b'_', b'D', ..] => dlang::demangle(mangled),
        [b'c', b'a', b'm', b'l', b'A'..=b'Z', ..] => ocaml(&mangled[4..]),
        _ => None,
    };
    name.map_or(symbol.into(), |name| (name + suffix).into())
}

fn rust(mangled: &str) -> Option<String> {
    let rust = rustc_demangle::try_demangle(mangled).ok().filter(|_| !is_cpp_anonymous(mangled))?;
    Bounded::collect(|name| write!(name, "{rust:#}"))
}

fn cpp(mangled: &str) -> Option<String> {
    match cpp_within(mangled, USUAL_DEPTH) {
        Ok(Some(name)) => Some(name),
        Ok(None) | Err(CppError::TooMuchRecursion) => deep_cpp(mangled),
        Err(_) => None,
    }
}

fn cpp_within(mangled: &str, depth: u32) -> Result<Option<String>, CppError> {
    let options = ParseOptions::default().recursion_limit(depth);
    let symbol = cpp_demangle::Symbol::new_with_options(mangled, &options)?;
    let options = DemangleOptions::new().no_return_type().recursion_limit(depth + depth / 3);
    Ok(Bounded::collect(|name| symbol.structured_demangle(name, &options)))
}

/// The parser takes exponential time over a deep name that is malformed, and cannot be stopped. So
/// its thread is left behind, and no other is started while that one runs.
fn deep_cpp(mangled: &str) -> Option<String> {
    static STUCK: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
    let mut stuck = lock(&STUCK);
    if stuck.as_ref().is_some_and(|thread| !thread.is_finished()) {
        return None;
    }
    let (sender, answer) = channel();
    let mangled = mangled.to_owned();
    let parse = move || drop(sender.send(cpp_within(&mangled, GREATEST_DEPTH)));
    let thread = Builder::new().stack_size(LARGE_STACK_BYTES).spawn(parse).ok()?;
    answer.recv_timeout(PATIENCE).inspect_err(|_| *stuck = Some(thread)).ok()?.ok()?
}

/// Modules are joined by `__`, `.` or `$`, as the release has it, and `$2b` is a character's code.
fn ocaml(path: &str) -> Option<String> {
    let path = path.replace("__", ".");
    let mut parts = path.split('$');
    let mut name = parts.next()?.to_owned();
    for part in parts {
        let code = part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        match code.filter(u8::is_ascii_punctuation) {
            Some(code) => write!(name, "{}{}", char::from(code), &part[2..]).ok()?,
            None => write!(name, ".{part}").ok()?,
        }
    }
    name.contains('.').then_some(name)
}

fn is_cpp_anonymous(mangled: &str) -> bool {
    mangled.starts_with("_ZN12_GLOBAL__N_")
}

struct Bounded(String);

impl Bounded {
    fn collect(write: impl FnOnce(&mut Self) -> fmt::Result) -> Option<String> {
        let mut name = Self(String::new());
        match write(&mut name) {
            Ok(()) => Some(name.0),
            Err(_) => (name.0.len() > MAX_NAME_BYTES).then(|| name.0 + "…"),
        }
    }
}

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
            ("camlStdlib__List__map_42", "Stdlib.List.map_42"),
            ("camlStdlib__List.map_42", "Stdlib.List.map_42"),
            ("camlQueue$add_7", "Queue.add_7"),
            ("camlOps__$3e$3e$3d_9", "Ops.>>=_9"),
            ("caml_alloc", "caml_alloc"),
            ("camlCase", "camlCase"),
            ("_D3geo5Point4normMxFNaNbZd", "geo.Point.norm"),
            ("_D3geo5outerFAiZ5innerMFZv", "geo.outer.inner"),
            ("_D3geo__T4sortTiVii3ZQmFS3geo5PointZv", "geo.sort!(…).sort"),
            ("_DYNAMIC", "_DYNAMIC"),
            ("_D3geo", "_D3geo"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }

    #[test]
    fn templates_may_nest_250_deep() {
        let nested =
            |depth| format!("_Z1fI1WI{}i{}Evv", "S0_I".repeat(depth - 1), "E".repeat(depth));
        for depth in [10, 30, 250] {
            assert_eq!(demangle(&nested(depth)).matches("W<").count(), depth);
        }
        assert_eq!(demangle(&nested(5000)), nested(5000));
    }
}
