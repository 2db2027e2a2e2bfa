//! The ever shorter ways to write one function's name.

use crate::symbol::own_name;

/// Rust's qualified types nest, and a name from a recording may nest without end.
const MAX_NESTING: usize = 4;
/// Leading modules go one by one only from here on, so that the forms of a name stay few.
const MAX_SEGMENTS: usize = 12;

/// What `name` may be shortened to, longest first: type arguments and parameters go, then one
/// leading module after another. The last is the function's own name.
pub fn shorter_forms(name: &str) -> Vec<String> {
    // A view's mark, as in `parse [lexer.c]`, stays; a compiler's goes with the parameters.
    let marked =
        name.rfind(" [").filter(|at| name.ends_with(']') && !name[*at..].starts_with(" [clone "));
    let (name, mark) = name.split_at(marked.unwrap_or(name.len()));
    let shared = if own_name(name) == name { "" } else { " (shared)" };
    let own = own_name(name).split(" [clone ").next().unwrap_or_default();
    let mut forms = match own.find(" /").or_else(|| own.find(":/")) {
        // Interpreters put the source's path after the name.
        Some(at) => {
            let (function, file) = (&own[..at], own.rsplit('/').next().unwrap_or_default());
            vec![format!("{function} {file}"), function.into()]
        }
        None if !own.contains("::") && (own.contains('/') || own.contains(".(")) => go_forms(own),
        None => path_forms(own),
    };
    forms.retain(|form| !form.is_empty());
    forms.iter_mut().for_each(|form| form.extend([shared, mark]));
    forms.dedup();
    forms
}

/// Those of `example.org/module/package.(*Type[int]).Method`.
fn go_forms(name: &str) -> Vec<String> {
    let bare = match (name.split_once('['), name.rsplit_once(']')) {
        (Some((before, _)), Some((_, after))) => format!("{before}{after}"),
        _ => name.into(),
    };
    let in_package = bare.rsplit('/').next().unwrap_or_default().to_owned();
    let own = in_package.split_once('.').map_or("", |(_, own)| own).replace(['(', '*', ')'], "");
    vec![bare, in_package, own]
}

fn path_forms(name: &str) -> Vec<String> {
    let mut path = segments(name, 0);
    path.drain(..path.len().saturating_sub(MAX_SEGMENTS));
    let is_closure = |segment: &String| segment.starts_with('{');
    // The call operator of a lambda says nothing more.
    if matches!(&path[..], [.., lambda, call] if is_closure(lambda) && call == "operator()") {
        path.pop();
    }
    let mut forms = vec![path.join("::")];
    path.iter_mut().filter(|segment| segment.starts_with("{{")).for_each(|segment| {
        *segment = format!("{{{}}}", segment.trim_matches(['{', '}']));
    });
    path.dedup_by(|inner, outer| is_closure(inner) && inner == outer);
    let own = path.iter().rposition(|segment| !is_closure(segment)).unwrap_or(0);
    forms.extend((0..=own).map(|first| path[first..].join("::")));
    forms
}

/// The parts of a path, without return type, type arguments and parameters.
fn segments(name: &str, nesting: usize) -> Vec<String> {
    let (mut path, mut segment, mut rest) = (Vec::new(), String::new(), name);
    let mut has_parameters = false;
    while let Some(letter) = rest.chars().next() {
        let mut taken = letter.len_utf8();
        match letter {
            ':' if rest.starts_with("::") => {
                path.push(std::mem::take(&mut segment));
                taken = 2;
            }
            '<' | '(' | '>' | '-' if segment.ends_with("operator") => {
                let symbols = rest.find(|letter| !"<>=-*".contains(letter)).unwrap_or(rest.len());
                taken = if rest.starts_with("()") { 2 } else { symbols.max(1) };
                segment.push_str(&rest[..taken]);
            }
            '<' | '(' => {
                let inside;
                (inside, taken) = group(rest);
                has_parameters |= letter == '(' && !segment.is_empty() && segment != "decltype";
                let is_type = path.is_empty() || inside.starts_with("impl ");
                if letter == '<' && segment.is_empty() && is_type && nesting < MAX_NESTING {
                    path = implementer(inside, nesting + 1);
                }
            }
            '[' if rest.starts_with("[abi:") => taken = rest.find(']').map_or(1, |end| end + 1),
            // What follows the parameters qualifies them; what precedes the name is its type.
            ' ' if has_parameters => {
                let word = rest[1..].find(|letter: char| !letter.is_alphabetic() && letter != '&');
                taken = 1 + word.unwrap_or(rest.len() - 1);
            }
            ' ' if !has_parameters
                && !segment.starts_with("operator")
                && (nesting > 0 || name.ends_with([')', 't', '&']) && name.contains('(')) =>
            {
                (path, segment) = Default::default();
            }
            _ => segment.push(letter),
        }
        rest = &rest[taken..];
    }
    path.push(segment);
    path.retain(|segment| !segment.is_empty());
    path
}

/// The path of the type in `Type as Trait` or `impl Trait for Type`; the trait's if the type is a
/// tuple or a mere parameter.
fn implementer(inside: &str, nesting: usize) -> Vec<String> {
    let (of_type, of_trait) = match inside.strip_prefix("impl ") {
        Some(rest) => rest.rsplit_once(" for ").map_or((rest, ""), |(left, right)| (right, left)),
        None => inside.rsplit_once(" as ").unwrap_or((inside, "")),
    };
    let of_type = of_type.trim_start_matches('&');
    let path =
        if of_type.starts_with('[') { vec!["slice".into()] } else { segments(of_type, nesting) };
    let says_little = path.len() < 2 && path.first().is_none_or(|name| name.len() < 2);
    if says_little && !of_trait.is_empty() { segments(of_trait, nesting) } else { path }
}

/// What lies within the brackets that `text` starts with, and their length with it.
fn group(text: &str) -> (&str, usize) {
    let mut depth = 0_usize;
    for (at, letter) in text.char_indices() {
        match letter {
            '<' | '(' => depth += 1,
            '>' if text[..at].ends_with('-') => {}
            '>' | ')' if depth == 1 => return (&text[1..at], at + 1),
            '>' | ')' => depth -= 1,
            _ => {}
        }
    }
    (&text[1..], text.len())
}
