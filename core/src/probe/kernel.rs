//! Probes in the running kernel.

use std::sync::Arc;

use super::arguments::without_types;
use super::error::{Error, refuse};
use super::program::event_word;
use super::site::{Call, Contents};
use super::spec::{Argument, Point, Position};
use super::{Passage, Probe, Program, Site, Spec, names};
use crate::address::{ElfAddress, FileOffset};
use crate::binary::{Binary, build_id_in_notes};

const NEEDS_IMAGE: &str =
    "the kernel's lines need its debug information; name it with --kprobe-image";

/// Resolves `specs` by the kernel's `image`, or without one by the names of its functions alone.
pub fn kernel_probes(specs: &[Spec], image: Option<Arc<Binary>>) -> Result<Vec<Probe>, Error> {
    let Some(image) = image else {
        return specs
            .iter()
            .map(|spec| by_name(spec).map_err(|error| error.in_probe(&spec.text)))
            .collect();
    };
    // Addresses from another build would put probes inside instructions.
    let running =
        std::fs::read("/sys/kernel/notes").ok().and_then(|notes| build_id_in_notes(&notes));
    if running.is_none() || running != image.build_id() {
        refuse!(
            "{} is not the build of the running kernel; install its debug package",
            image.path().display()
        );
    }
    let kernel = Program::kernel(image)?;
    specs.iter().map(|spec| kernel.resolve(spec)).collect()
}

/// The kernel moves itself when it starts, so addresses count from the start of its code.
pub(super) fn anchor(image: &Binary) -> Result<(String, u64), Error> {
    let Some((start, _)) = image.section(".text") else {
        refuse!("the kernel's image has no code")
    };
    Ok(("_stext".into(), start.0))
}

fn by_name(spec: &Spec) -> Result<Probe, Error> {
    let (function, offset, passage) = match &spec.point {
        Point::Function { name, file: None, position } => match *position {
            Position::Entry => (name.clone(), 0, Some(Passage::Entry)),
            Position::Return => (name.clone(), 0, Some(Passage::Return)),
            Position::Offset(offset) => (name.clone(), offset, None),
            Position::Line(_) => refuse!("{NEEDS_IMAGE}"),
        },
        // MODULE:FUNCTION looks like a marker.
        Point::Marker { provider: Some(module), name } => {
            (format!("{module}:{name}"), 0, Some(Passage::Entry))
        }
        _ => refuse!("{NEEDS_IMAGE}"),
    };
    if !function
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || "_.:".contains(character))
    {
        refuse!("`{function}` is no name of the kernel's; /proc/kallsyms lists them");
    }
    let read = |argument: &Argument| {
        without_types(&argument.root, passage == Some(Passage::Entry))?.follow(argument)
    };
    let diverts_return = passage == Some(Passage::Return);
    let call = passage.map(|passage| Call {
        is_poll: false,
        passage,
        function: function.clone(),
        frame: Call::frame(diverts_return),
    });
    let site = Site {
        address: ElfAddress(offset),
        offset: FileOffset(offset),
        place: format!("{function}+{offset}"),
        contents: Contents {
            readings: spec.arguments.iter().map(read).collect::<Result<_, _>>()?,
            call,
        },
        anchor: Some((function, 0)),
        semaphore: None,
    };
    Ok(Probe {
        name: format!("probe:{}", event_word(spec)),
        text: spec.text.clone(),
        file: None,
        values: spec.arguments.iter().map(|argument| argument.name.clone()).collect(),
        sites: vec![site],
        warnings: Vec::new(),
        diverts_return,
    })
}

/// What is wrong with `function`, if the running kernel lacks it.
pub(super) fn unknown_function(function: &str) -> Option<String> {
    let function = function.rsplit(':').next()?;
    let symbols = std::fs::read_to_string("/proc/kallsyms").ok()?;
    // There are some 100,000, and a typo leaves one half of a name intact.
    let (head, tail) = function.split_at_checked(function.len() / 2)?;
    let alike = symbols.lines().filter(|line| line.contains(head) || line.ends_with(tail));
    let alike: Vec<_> = alike.filter_map(|line| line.split([' ', '\t']).nth(2)).collect();
    let hint = (!alike.contains(&function)).then(|| names::nearest(function, &alike))?;
    Some(format!("the kernel has no function `{function}` in /proc/kallsyms{hint}"))
}
