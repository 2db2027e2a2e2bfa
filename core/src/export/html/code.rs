//! Names and stacks, in columns. A stack is made of sites, and a site of the frames at one place.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::Serialize;

use super::source::{Listing, SourceText};
use crate::load::shape::ROOT_NAME;
use crate::load::{Owner, Trie};
use crate::process::ModuleId;
use crate::symbol::{ShortNames, cut_to};

const SHORT_NAME_COLUMNS: usize = 64;
const LONGEST_NAME: usize = 4000;

/// Numbers by which the scripts know a frame's owner.
pub(super) const UNKNOWN: u8 = 4;
pub(super) const WAIT: u8 = 5;
/// The site that stands for callers which were left out.
pub(super) const MERGED: u32 = 2;

pub(super) fn owner_number(owner: Owner) -> u8 {
    match owner {
        Owner::Own => 0,
        Owner::Library => 1,
        Owner::Runtime => 2,
        Owner::Kernel => 3,
        Owner::Unknown => UNKNOWN,
    }
}

#[derive(Clone, Default, Serialize)]
pub(super) struct Code {
    pub binaries: Vec<String>,
    /// File 0 is none.
    pub files: Vec<String>,
    pub functions: Functions,
    pub frames: Frames,
    pub site_length: Vec<u32>,
    stand_ins: Vec<u32>,
    pub stacks: Stacks,
    pub sources: BTreeMap<u32, SourceText>,
    pub listings: BTreeMap<u32, Listing>,
    /// By file: a module that names it.
    #[serde(skip)]
    pub modules: BTreeMap<u32, ModuleId>,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct Functions {
    pub name: Vec<String>,
    short: Vec<String>,
    pub binary: Vec<u32>,
    owner: Vec<u8>,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct Frames {
    function: Vec<u32>,
    pub file: Vec<u32>,
    pub line: Vec<u32>,
    owner: Vec<u8>,
}

/// Each but the empty one is a site on top of the stack that is `back` before it.
#[derive(Clone, Default, Serialize)]
pub(super) struct Stacks {
    pub back: Vec<u32>,
    pub site: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub function: u32,
    pub file: u32,
    pub line: u32,
    pub owner: u8,
}

#[derive(Clone, Default)]
pub(super) struct CodeBuilder {
    code: Code,
    binaries: HashMap<String, u32>,
    files: HashMap<String, u32>,
    sites: HashMap<Vec<Frame>, u32>,
    stacks: Trie,
    /// About what the code takes as JSON.
    pub bytes: usize,
}

impl CodeBuilder {
    pub fn new() -> Self {
        let mut builder = Self::default();
        builder.file("");
        builder.code.binaries.push(String::new());
        builder.code.stand_ins.push(MERGED);
        builder.binaries.insert(String::new(), 0);
        builder.code.stacks = Stacks { back: vec![0], site: vec![0] };
        for name in ["all", ROOT_NAME, "[merged]", "[idle]"] {
            builder.lone_site(name, "", UNKNOWN);
        }
        builder
    }

    /// Adds a function, whatever others are called.
    pub fn function(&mut self, name: &str, binary: &str, owner: u8) -> u32 {
        let binary = self.binary(binary, owner);
        let functions = &mut self.code.functions;
        let name = cut_to(name, LONGEST_NAME);
        self.bytes += name.len() + name.len().min(SHORT_NAME_COLUMNS) + 12;
        functions.name.push(name.into());
        functions.binary.push(binary);
        functions.owner.push(owner);
        functions.name.len() as u32 - 1
    }

    fn binary(&mut self, name: &str, owner: u8) -> u32 {
        if let Some(known) = self.binaries.get(name) {
            return *known;
        }
        let id = self.code.binaries.len() as u32;
        self.code.binaries.push(name.into());
        self.binaries.insert(name.into(), id);
        // What stands in for a stack without own code is never the user's.
        let owner = owner.max(owner_number(Owner::Library));
        let stand_in = self.lone_site(&format!("[{}]", name.trim_matches(['[', ']'])), name, owner);
        self.code.stand_ins.push(stand_in);
        id
    }

    pub fn file(&mut self, path: &str) -> u32 {
        *self.files.entry_ref(path).or_insert_with(|| {
            self.bytes += path.len() + 3;
            self.code.files.push(path.into());
            self.code.files.len() as u32 - 1
        })
    }

    /// `frames` are innermost first.
    pub fn site(&mut self, frames: Vec<Frame>) -> u32 {
        *self.sites.entry(frames).or_insert_with_key(|frames| {
            let columns = &mut self.code.frames;
            columns.function.extend(frames.iter().map(|frame| frame.function));
            columns.file.extend(frames.iter().map(|frame| frame.file));
            columns.line.extend(frames.iter().map(|frame| frame.line));
            columns.owner.extend(frames.iter().map(|frame| frame.owner));
            self.bytes += 16 * frames.len() + 2;
            self.code.site_length.push(frames.len() as u32);
            self.code.site_length.len() as u32 - 1
        })
    }

    /// The site of a new function that has no lines.
    pub fn lone_site(&mut self, name: &str, binary: &str, owner: u8) -> u32 {
        let function = self.function(name, binary, owner);
        self.site(vec![Frame { function, file: 0, line: 0, owner }])
    }

    pub fn stack(&mut self, callers: u32, site: u32) -> u32 {
        let stack = self.stacks.child(callers, site);
        if stack as usize == self.stack_count() {
            self.code.stacks.back.push(stack - callers);
            self.code.stacks.site.push(site);
            self.bytes += 9;
        }
        stack
    }

    pub fn stack_count(&self) -> usize {
        self.code.stacks.site.len()
    }

    pub fn finish(mut self) -> Code {
        let Functions { name: names, binary, .. } = &self.code.functions;
        let chosen = ShortNames::new(names.iter().map(|name| (&**name, SHORT_NAME_COLUMNS)));
        let short = |(name, binary): (&String, &u32)| match chosen.get(name) {
            _ if name.starts_with("0x") => {
                format!("{} {name}", self.code.binaries[*binary as usize])
            }
            short if short == name => String::new(),
            short => short.into(),
        };
        let shorts = names.iter().zip(binary).map(short).collect();
        drop(chosen);
        self.code.functions.short = shorts;
        self.code
    }
}
