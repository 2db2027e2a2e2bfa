use proptest::prelude::*;

use super::*;

#[test]
fn arguments_go_first_then_modules_and_the_own_name_last() {
    let cases = [
        ("a::b::Grid<T>::area", "a::b::Grid::area", "area"),
        ("<a::Grid<u8> as a::Shape>::area", "a::Grid::area", "area"),
        ("<&T as core::fmt::Debug>::fmt", "core::fmt::Debug::fmt", "fmt"),
        ("a::<impl a::Read for &mut b::File>::read", "b::File::read", "read"),
        ("<a::Box<dyn Fn() -> u8> as a::Call>::call::<u8>", "a::Box::call", "call"),
        ("a::run::{{closure}}::{{closure}}", "a::run::{{closure}}::{{closure}}", "run::{closure}"),
        ("std::vector<int> a::f<int>(std::map<int, int> const&) const", "a::f", "f"),
        ("(anonymous namespace)::A::operator<<(int)", "A::operator<<", "operator<<"),
        ("a::A::operator()(int) const", "a::A::operator()", "operator()"),
        ("a::f(int)::{lambda(int)#1}::operator()(int) const", "a::f::{lambda#1}", "f::{lambda#1}"),
        ("operator new(unsigned long)", "operator new", "operator new"),
        ("a::f(int) [clone .cold]", "a::f", "f"),
        ("void a::f<int>(int) [copy 2]", "a::f [copy 2]", "f [copy 2]"),
        ("a::f (same code as a::g)", "a::f (shared)", "f (shared)"),
        ("x.org/m/p.(*T[go.shape.int]).Get", "x.org/m/p.(*T).Get", "T.Get"),
        ("py::work:/srv/app/jobs.py", "py::work jobs.py", "py::work"),
    ];
    for (name, longest, shortest) in cases {
        let forms = shorter_forms(name);
        assert_eq!([&forms[0], &forms[forms.len() - 1]], [longest, shortest], "{name}");
    }
}

#[test]
fn a_word_tells_namesakes_apart() {
    let names =
        ["geometry::area(Circle const&)", "geometry::area(Square const&)", "a::b::perimeter"];
    let short = ShortNames::new(names.map(|name| (name, 18)));
    assert_eq!(names.map(|name| short.get(name)), ["area [Circle]", "area [Square]", names[2]]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_names_fit_and_stay_apart(
        names in prop::collection::hash_set("(a|é|::|<|>|\\(|\\)| |-|operator| as |/|\\.|\\{){0,14}", 0..30),
        room in 6..20_usize,
    ) {
        let short = ShortNames::new(names.iter().map(|name| (name.as_str(), room)));
        let distinct: HashSet<_> = names.iter().map(|name| short.get(name)).collect();
        prop_assert_eq!(distinct.len(), names.len());
        prop_assert!(distinct.iter().all(|name| name.width() <= room));
    }
}
