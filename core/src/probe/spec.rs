//! The text of a probe.

use std::str::FromStr;

use super::error::{Error, refuse};
use crate::arch::probing;

const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_VALUES: usize = 32;
const MAX_STEPS: usize = 12;
const SOURCE_ENDINGS: [&str; 14] =
    ["c", "h", "cc", "cpp", "cxx", "c++", "C", "hh", "hpp", "hxx", "inc", "rs", "S", "zig"];

/// A probe as it was typed: `[EVENT=]POINT [[NAME=]VALUE[:CAST]]...`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    pub(super) text: String,
    pub(super) event: Option<String>,
    pub(super) point: Point,
    pub(super) arguments: Vec<Argument>,
    /// Whether it is one of a pair that times calls.
    pub(super) is_timed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Point {
    Function { name: String, file: Option<String>, position: Position },
    Line { file: String, line: u32 },
    Marker { provider: Option<String>, name: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Position {
    Entry,
    Return,
    Offset(u64),
    /// Counted from the line that declares the function.
    Line(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Argument {
    pub name: String,
    pub root: Root,
    pub steps: Vec<Step>,
    pub cast: Option<Cast>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Root {
    Variable(String),
    Register(u16),
    /// `$argN`, counted from 0.
    Argument(usize),
    ReturnValue,
    /// `$params`.
    Parameters,
    /// `$vars`.
    Variables,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Field(String),
    Index(i64),
    Pointee,
    Address,
    /// `+8(…)`: the memory at a number plus an offset, whatever its type.
    Memory(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cast {
    /// `s`, `u`, `x` or `f`, with a size in bytes unless it is the variable's.
    Number(char, Option<u8>),
    String,
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_TEXT_BYTES {
            refuse!("a probe's text may have at most {MAX_TEXT_BYTES} bytes");
        }
        Self::parse(text.trim()).map_err(|error| error.in_probe(text))
    }
}

impl Spec {
    fn parse(text: &str) -> Result<Self, Error> {
        let named = text.split_once('=').filter(|(name, _)| is_word(name) && !is_operator(name));
        let (event, rest) = named.map_or((None, text), |(name, rest)| (Some(name.into()), rest));
        let (point, rest) = rest.split_at(point_length(rest));
        let arguments = rest.split_whitespace().map(Argument::parse);
        let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
        if arguments.len() > MAX_VALUES {
            refuse!("a probe takes at most {MAX_VALUES} values; split it in two");
        }
        let point = Point::parse(point)?;
        let returns = matches!(point, Point::Function { position: Position::Return, .. });
        if !returns && arguments.iter().any(|argument| argument.root == Root::ReturnValue) {
            refuse!("$retval exists only at a return; write FUNC%return");
        }
        Ok(Self { text: text.into(), event, point, arguments, is_timed: false })
    }

    /// The probes on a function's entry and return that measure its calls.
    pub fn for_latency(function: &str) -> Result<[Self; 2], Error> {
        let entry: Self = function.parse()?;
        if !matches!(entry.point, Point::Function { position: Position::Entry, .. }) {
            refuse!("latency is measured of whole functions, and `{function}` is none");
        }
        let (point, _) = entry.text.split_at(point_length(&entry.text));
        let pair: [Self; 2] = [entry.clone(), format!("{point}%return").parse()?];
        Ok(pair.map(|spec| Self { is_timed: true, ..spec }))
    }

    /// The same with `$params`, unless it names values itself.
    #[must_use]
    pub fn with_parameters(mut self) -> Self {
        if self.arguments.is_empty() {
            self.arguments.push(Argument::of("$params", Root::Parameters));
        }
        self
    }

    /// The text that it was parsed from.
    pub fn text(&self) -> &str {
        &self.text
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty()
        && text.chars().all(|character| character.is_alphanumeric() || character == '_')
}

fn is_operator(name: &str) -> bool {
    name == "operator" || name.ends_with("::operator")
}

/// The point ends at the first space that is no part of a C++ or Rust name.
fn point_length(text: &str) -> usize {
    let mut depth = 0_usize;
    let mut in_operator = false;
    for (at, letter) in text.char_indices() {
        let (before, rest) = text.split_at(at);
        in_operator = (in_operator || is_operator(before)) && "<>=-".contains(letter);
        match letter {
            _ if in_operator => {}
            '<' | '(' | '[' | '{' => depth += 1,
            '>' if before.ends_with('-') => {}
            '>' | ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ if letter.is_whitespace() && depth == 0 => {
                let qualifier = [" const", " volatile", " [clone", " &&"]
                    .iter()
                    .any(|word| starts_word(rest, word));
                if !(is_operator(before) || qualifier) {
                    return at;
                }
            }
            _ => {}
        }
    }
    text.len()
}

fn starts_word(text: &str, word: &str) -> bool {
    let goes_on = |rest: &str| {
        rest.starts_with(|character: char| character.is_alphanumeric() || character == '_')
    };
    text.strip_prefix(word).is_some_and(|rest| !goes_on(rest))
}

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        _ if text.contains('+') => None,
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

fn signed(text: &str) -> Option<i64> {
    let size = i64::try_from(number(text.strip_prefix(['+', '-']).unwrap_or(text))?).ok()?;
    Some(if text.starts_with('-') { -size } else { size })
}

impl Point {
    fn parse(text: &str) -> Result<Self, Error> {
        let bare = text.strip_prefix('%').unwrap_or(text);
        let marker = bare.split_once(':').filter(|(provider, name)| {
            is_word(provider) && is_word(name) && number(name).is_none()
        });
        if let Some((provider, name)) = marker {
            return Ok(Self::Marker { provider: Some(provider.into()), name: name.into() });
        } else if bare != text && is_word(bare) && bare != "return" {
            return Ok(Self::Marker { provider: None, name: bare.into() });
        }
        let (text, file) = match text.rsplit_once('@') {
            Some((function, file)) if file != "plt" && Self::split(file)?.1 == Position::Entry => {
                (function, Some(file))
            }
            _ => (text, None),
        };
        let (name, position) = Self::split(text)?;
        let (name, file) = match name.rsplit_once('@').filter(|(_, file)| *file != "plt") {
            Some((name, file)) => (name, Some(file)),
            None => (name, file),
        };
        if name.is_empty() || file == Some("") {
            refuse!("it names no place; write FUNC, FUNC:LINE, FILE:LINE or FUNC%return");
        }
        let is_file = name.rsplit_once('.').is_some_and(|(_, end)| SOURCE_ENDINGS.contains(&end));
        match position {
            Position::Line(line) if is_file => Ok(Self::Line { file: name.into(), line }),
            _ if is_file => refuse!("a file needs a line, as in {name}:10"),
            _ => Ok(Self::Function { name: name.into(), file: file.map(Into::into), position }),
        }
    }

    fn split(text: &str) -> Result<(&str, Position), Error> {
        let ending =
            |mark| text.rsplit_once(mark).and_then(|(start, end)| Some((start, number(end)?)));
        let (name, position) = if let Some(name) = text.strip_suffix("%return") {
            (name, Position::Return)
        } else if let Some((name, line)) = ending(':') {
            (name, Position::Line(u32::try_from(line).unwrap_or(u32::MAX)))
        } else if let Some((name, offset)) = ending('+') {
            (name, Position::Offset(offset))
        } else {
            (text, Position::Entry)
        };
        if name.contains('%') && !name.contains("operator%") {
            refuse!("the only word that may follow % is `return`, at the end of the place");
        }
        Ok((name, position))
    }
}

impl Argument {
    pub(super) fn of(name: &str, root: Root) -> Self {
        Self { name: name.into(), root, steps: Vec::new(), cast: None }
    }

    fn parse(text: &str) -> Result<Self, Error> {
        let (name, value) = text.split_once('=').map_or((None, text), |(a, b)| (Some(a), b));
        if name.is_some_and(|name| !is_word(name)) {
            refuse!("in `{text}`, a value's name may hold only letters, digits and _");
        }
        let (value, cast) = match value.rsplit_once(':') {
            Some((value, cast)) if !value.ends_with(':') => (value, Some(Cast::parse(cast)?)),
            _ => (value, None),
        };
        let mut steps = Vec::new();
        let Some(root) = expression(value, &mut steps, 0) else {
            refuse!(
                "`{value}` is no value; write var, p->field, s.field, a[2], *p, &var, %ax, \
                 +8(%sp), $arg1 or $retval, in at most {MAX_STEPS} steps"
            );
        };
        if matches!(root, Root::Parameters | Root::Variables)
            && (value != text || !steps.is_empty())
        {
            refuse!("$params and $vars stand alone, without a name, a field or a cast");
        }
        let name = name.unwrap_or(value.trim_start_matches(['$', '%']));
        Ok(Self { name: name.into(), root, steps, cast })
    }
}

fn expression(text: &str, steps: &mut Vec<Step>, depth: usize) -> Option<Root> {
    let (inner, step) = match text.chars().next().filter(|_| depth <= MAX_STEPS)? {
        '*' => (&text[1..], Step::Pointee),
        '&' => (&text[1..], Step::Address),
        '+' | '-' => {
            let (offset, inner) = text.strip_suffix(')')?.split_once('(')?;
            (inner, Step::Memory(signed(offset)?))
        }
        _ => return path(text, steps).filter(|_| depth + steps.len() <= MAX_STEPS),
    };
    let root = expression(inner, steps, depth + 1)?;
    steps.push(step);
    Some(root)
}

fn path(text: &str, steps: &mut Vec<Step>) -> Option<Root> {
    let word_end = |text: &str| text.find(['.', '-', '[']).unwrap_or(text.len());
    let (root, mut rest) = text.split_at(word_end(text));
    while !rest.is_empty() {
        if let Some(inside) = rest.strip_prefix('[') {
            let (index, after) = inside.split_once(']')?;
            steps.push(Step::Index(signed(index)?));
            rest = after;
        } else {
            let inside = rest.strip_prefix('.').or(rest.strip_prefix("->"))?;
            let (field, after) = inside.split_at(word_end(inside));
            steps.push(Step::Field(Some(field).filter(|name| is_word(name))?.into()));
            rest = after;
        }
    }
    if let Some(register) = root.strip_prefix('%') {
        return probing::register_named(register).map(|(number, _)| Root::Register(number));
    }
    Some(match root {
        "$retval" => Root::ReturnValue,
        "$params" => Root::Parameters,
        "$vars" => Root::Variables,
        _ if root.split("::").all(is_word) => Root::Variable(root.into()),
        _ => Root::Argument(root.strip_prefix("$arg")?.parse::<usize>().ok()?.checked_sub(1)?),
    })
}

impl Cast {
    fn parse(text: &str) -> Result<Self, Error> {
        Ok(match text.split_at_checked(1) {
            _ if matches!(text, "string" | "ustring") => Self::String,
            Some(("s" | "u" | "x", bits @ ("" | "8" | "16" | "32" | "64")))
            | Some(("f", bits @ ("32" | "64"))) => Self::Number(
                text.as_bytes()[0].into(),
                bits.parse::<u8>().ok().map(|bits| bits / 8),
            ),
            _ => refuse!(
                "`:{text}` is no cast; the casts are s8 to s64, u8 to u64, x8 to x64, s, u, x, \
                 f32, f64 and string"
            ),
        })
    }
}

#[cfg(test)]
mod tests;
