//! Programs whose allocations the library cannot see, and what to do instead.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::binary::{Elf, open_regular};
use crate::event::UNSEEN_HEAP;
use crate::text::some_of;

/// By these, programs call an allocator that leaves `malloc` alone.
const OWN_ALLOCATORS: [&str; 5] = [
    "_rjem_malloc\0",
    "_rjem_mallocx\0",
    "\0je_malloc\0",
    "\0mi_malloc_aligned\0",
    "sn_rust_alloc\0",
];
const MOST_NAMES: usize = 1000;
const PAGE_FAULTS: &str = "record `-e page-faults` to see what touches new memory";

/// A program that has one of the first causes shows the later ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    Go,
    Static,
    Foreign,
    BuiltIn,
    Contained,
    NotLoaded,
    OtherMemory,
}

impl Cause {
    /// What the program of a live process shows.
    pub fn in_program(pid: i32) -> Option<Self> {
        let elf = Elf::map(&open_regular(&PathBuf::from(format!("/proc/{pid}/exe"))).ok()?).ok()?;
        let has_symbol = |name: &&str| {
            let mut tables =
                [".dynstr", ".strtab"].into_iter().filter_map(|section| elf.contents_of(section));
            tables.any(|names| memchr::memmem::find(names, name.as_bytes()).is_some())
        };
        if elf.section(".go.buildinfo").or(elf.section(".gopclntab")).is_some() {
            Some(Self::Go)
        } else if !elf.is_64 {
            Some(Self::Foreign)
        } else if elf.has_section_headers && elf.section(".interp").is_none() {
            // The loader itself can be run as a program.
            (!has_symbol(&"\0_rtld_global\0")).then_some(Self::Static)
        } else {
            OWN_ALLOCATORS.iter().any(has_symbol).then_some(Self::BuiltIn)
        }
    }

    fn explain(self, names: &str) -> String {
        let (cause, remedy) = match self {
            Self::Go => ("Go has an allocator of its own", "use Go's runtime/pprof"),
            Self::Static => ("it is linked statically", "link it dynamically"),
            Self::Foreign => ("it is a 32-bit program", "build it for 64 bits"),
            Self::BuiltIn => (
                "it has an allocator built in",
                "build it with the system's, or with its own as a shared library",
            ),
            Self::Contained => ("it runs in a container of its own", "run selfprof inside that"),
            Self::NotLoaded => (
                "it is static, 32-bit or set-user-ID, or it did not get LD_PRELOAD",
                "link it dynamically and pass the environment on",
            ),
            Self::OtherMemory => {
                return format!(
                    "{UNSEEN_HEAP} most of the memory of {names}: it came from mmap or from an \
                     allocator that is built in, not from malloc; {PAGE_FAULTS}"
                );
            }
        };
        format!("{UNSEEN_HEAP} into {names}: {cause}; {PAGE_FAULTS}, or {remedy}")
    }
}

/// The first cause of each program, by name.
#[derive(Default)]
pub(super) struct Unseen {
    programs: BTreeMap<String, Cause>,
    told: BTreeSet<Cause>,
}

impl Unseen {
    pub fn add(&mut self, cause: Cause, name: &str) {
        if self.programs.len() < MOST_NAMES {
            let known = self.programs.entry(name.into()).or_insert(cause);
            *known = cause.min(*known);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.programs.is_empty()
    }

    /// One for each cause.
    pub fn warnings(&self) -> Vec<String> {
        self.causes().into_iter().map(|cause| self.warning(cause)).collect()
    }

    /// Those of the causes that are new since the last call.
    pub fn take_new_warnings(&mut self) -> Vec<String> {
        let new = &self.causes() - &self.told;
        self.told.extend(&new);
        new.into_iter().map(|cause| self.warning(cause)).collect()
    }

    fn causes(&self) -> BTreeSet<Cause> {
        self.programs.values().copied().collect()
    }

    fn warning(&self, cause: Cause) -> String {
        let of_cause = self.programs.iter().filter(|(_, own)| **own == cause);
        cause.explain(&some_of(of_cause.map(|(name, _)| name).collect::<Vec<_>>()))
    }
}
