use proptest::prelude::*;

use super::*;

fn function(name: &str, file: Option<&str>, position: Position) -> Point {
    Point::Function { name: name.into(), file: file.map(Into::into), position }
}

#[test]
fn places_are_told_from_the_names_that_hold_their_marks() {
    let marker = Point::Marker { provider: Some("app".into()), name: "tick".into() };
    for (text, point) in [
        ("a::b::c", function("a::b::c", None, Position::Entry)),
        ("a::b:3", function("a::b", None, Position::Line(3))),
        ("f+0x10", function("f", None, Position::Offset(16))),
        ("f%return", function("f", None, Position::Return)),
        ("f:2@x.c", function("f", Some("x.c"), Position::Line(2))),
        ("f@x.c%return", function("f", Some("x.c"), Position::Return)),
        ("src/x.rs:12", Point::Line { file: "src/x.rs".into(), line: 12 }),
        ("%app:tick", marker),
    ] {
        assert_eq!(text.parse::<Spec>().unwrap().point, point, "{text}");
    }
    for name in [
        "<a::B as core::fmt::Debug>::fmt",
        "map<int, long>::at(int const&, char) const",
        "A::operator<(A const&)",
        "A::operator->()",
        "operator==(A, A)",
        "operator new(unsigned long)",
        "call<fn(u8) -> u8>",
    ] {
        let spec: Spec = format!("{name} constant").parse().unwrap();
        assert_eq!((spec.point, spec.arguments.len()), (function(name, None, Position::Entry), 1));
    }
}

#[test]
fn values_have_names_steps_and_casts() {
    let spec: Spec = "hit=f n=*p->a.b[2]:x32 +8(-0x10(%rsp)) a::B".parse().unwrap();
    let [first, second, third] = &spec.arguments[..] else { panic!("{spec:?}") };
    let field = |name: &str| Step::Field(name.into());
    assert_eq!(spec.event.as_deref(), Some("hit"));
    assert_eq!(first.steps, [field("a"), field("b"), Step::Index(2), Step::Pointee]);
    assert_eq!((&*first.name, first.cast), ("n", Some(Cast::Number('x', Some(4)))));
    assert_eq!(second.steps, [Step::Memory(-16), Step::Memory(8)]);
    assert_eq!(third.root, Root::Variable("a::B".into()));
}

#[test]
fn mistakes_are_named() {
    for (text, problem) in [
        ("", "names no place"),
        ("f $retval", "only at a return"),
        ("f x:s33", "no cast"),
        ("f a[", "no value"),
        ("f %zz", "no value"),
        ("f%retrun", "may follow %"),
        ("x.c", "needs a line"),
    ] {
        let error = text.parse::<Spec>().unwrap_err().to_string();
        assert!(error.contains(problem), "{text}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_accepted_parses_the_same_from_its_text(text in "[fxé0-2 :%$=@<>()\\[\\].*&+-]{0,12}") {
        if let Ok(spec) = text.parse::<Spec>() {
            prop_assert_eq!(spec.text().parse::<Spec>(), Ok(spec));
        }
    }
}
