//! Recordings with exactly known samples, of a made-up kernel or over a real binary.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use selfprof_core::event::{
    Attr, AttrFlags, BranchStack, BuildId, CpuMode, Event, EventType, Mmap, Origin, Record, Sample,
    SampleType, Words, context, encode_record,
};
use selfprof_core::perfdata::{Metadata, Note, Writer};

use crate::support::{Run, Scratch};

/// Where a program that is not position-independent has its first byte.
const PROGRAM_START: u64 = 0x40_0000;
pub const PATHS: &str = include_str!("workloads/paths.c");
const ANY_BRANCH: u64 = 1 << 3;

/// A binary with the address of each source line.
pub struct Program {
    path: PathBuf,
    id: BuildId,
    /// Each line's text, and its first address.
    lines: Vec<(String, u64)>,
}

impl Program {
    /// Builds `path` from files that are written beside it, each a name and its text.
    pub fn build(scratch: &Scratch, path: &str, files: &[(&str, &str)], flags: &str) -> Self {
        let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
        fs::create_dir_all(scratch.path(folder)).unwrap();
        let write = |(name, text): &(&str, &str)| scratch.write(&format!("{folder}/{name}"), text);
        let mut compiler = scratch.command("cc");
        compiler.args(["-O0", "-g", "-no-pie", "-Wl,--build-id", "-o", path]);
        compiler.args(files.iter().map(write)).args(shlex::split(flags).unwrap()).succeed();
        let read = |what| scratch.command("readelf").args(["-W", what, path]).succeed().stdout;
        let notes = read("-n");
        let id = notes.split("Build ID: ").nth(1).unwrap().lines().next().unwrap().parse().unwrap();
        let line = |row: &str| {
            let [file, line, address, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
                return None;
            };
            let text = files.iter().find(|(name, _)| file.ends_with(name))?.1;
            let text = text.lines().nth(line.parse::<usize>().ok()? - 1)?;
            Some((text.to_owned(), u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()?))
        };
        let lines = read("--debug-dump=decodedline").lines().filter_map(line).collect();
        Self { path: scratch.path(path), id, lines }
    }

    pub fn paths(scratch: &Scratch, path: &str, source: &str) -> Self {
        Self::build(scratch, path, &[("paths.c", source)], "")
    }

    /// The address of the line with this comment.
    #[track_caller]
    pub fn at(&self, comment: &str) -> u64 {
        let comment = format!("/* {comment} */");
        self.lines.iter().find(|(text, _)| text.contains(&comment)).expect(&comment).1
    }
}

/// A recording of `cpu-clock` at 1,000 Hz unless `attr` and `event` are changed.
pub struct Built {
    pub event: &'static str,
    pub attr: Attr,
    pub notes: Vec<Note>,
    mappings: Vec<(CpuMode, u64, PathBuf, BuildId)>,
    /// Each chain and branch stack, and how many samples have them.
    samples: Vec<(Vec<u64>, Vec<u64>, u64)>,
}

impl Built {
    pub fn new() -> Self {
        use SampleType as T;
        let attr = Attr {
            kind: EventType::SOFTWARE,
            sample_period: 1_000_000,
            sample_type: T::IP | T::TID | T::TIME | T::PERIOD | T::CALLCHAIN,
            flags: AttrFlags::SAMPLE_ID_ALL,
            ..Attr::default()
        };
        Self {
            event: "cpu-clock",
            attr,
            notes: Vec::new(),
            mappings: Vec::new(),
            samples: Vec::new(),
        }
    }

    /// Samples of `program`: each stack is the comments of its lines, innermost first, between `<`.
    pub fn of(program: &Program, stacks: &[(&str, u64)]) -> Self {
        let mut built = Self::new();
        built.mappings.push((CpuMode::User, PROGRAM_START, program.path.clone(), program.id));
        for (stack, count) in stacks {
            let lines = stack.split('<').map(|comment| program.at(comment.trim()));
            // Return addresses follow their calls.
            let chain = lines.enumerate().map(|(depth, at)| at + u64::from(depth > 0));
            built.samples.push((
                [context::USER].into_iter().chain(chain).collect(),
                vec![],
                *count,
            ));
        }
        built
    }

    /// Adds samples with these branches, newest first: each from a line, to a line, and its cycles.
    pub fn branches(mut self, program: &Program, taken: &[(&str, &str, u64)], count: u64) -> Self {
        self.attr.sample_type |= SampleType::BRANCH_STACK;
        self.attr.branch_sample_type = ANY_BRANCH;
        let words = taken
            .iter()
            .flat_map(|branch| [program.at(branch.0), program.at(branch.1), branch.2 << 4]);
        self.samples.push((vec![context::USER, program.at(taken[0].1)], words.collect(), count));
        self
    }

    /// Adds a kernel whose functions are laid out in this order, each with so many samples. Its
    /// symbols are saved where perf keeps them, and as `NUMBER.kallsyms`.
    pub fn kernel(mut self, scratch: &Scratch, number: u8, functions: &[(&str, u64)]) -> Self {
        let start = 0xffff_ffff_8000_0000 + (u64::from(number) << 24);
        let id = BuildId::new(&[number; 20]).unwrap();
        let mut listing = format!("{start:x} T _text\n");
        for (address, (name, count)) in (start + 0x100..).step_by(0x100).zip(functions) {
            listing += &format!("{address:x} t {name}\n");
            self.samples.push((vec![context::KERNEL, address + 8], vec![], *count));
        }
        listing += &format!("{:x} T _etext\n", start + 0x8000);
        let folder = format!(".debug/[kernel.kallsyms]/{id}");
        fs::create_dir_all(scratch.path(&folder)).unwrap();
        scratch.write(&format!("{folder}/kallsyms"), &listing);
        scratch.write(&format!("{number}.kallsyms"), &listing);
        self.mappings.push((CpuMode::Kernel, start, "[kernel.kallsyms]_text".into(), id));
        self
    }

    pub fn save(&self, scratch: &Scratch, name: &str) {
        let mut bytes = Vec::new();
        let mut origin = Origin { pid: 7, tid: 7, time: 1, ..Origin::default() };
        for &(mode, start, ref path, id) in &self.mappings {
            let (pid, file_offset) = if mode == CpuMode::Kernel { (-1, start) } else { (7, 0) };
            let mapping = Mmap {
                mode,
                pid,
                tid: pid,
                start,
                length: 0x10000,
                file_offset,
                build_id: Some(id),
                inode: None,
                executable: true,
                path: path.as_os_str().as_bytes(),
            };
            encode_record(&self.attr, &origin, &Record::Mmap(mapping), &mut bytes).unwrap();
        }
        for (chain, branches, count) in &self.samples {
            for _ in 0..*count {
                origin.time += self.attr.sample_period;
                let sample = Sample {
                    origin,
                    mode: if chain[0] == context::KERNEL { CpuMode::Kernel } else { CpuMode::User },
                    ip: chain[1],
                    period: self.attr.sample_period,
                    chain: Words::of(chain),
                    branches: BranchStack::new(Words::of(branches)),
                    ..Sample::default()
                };
                encode_record(&self.attr, &origin, &Record::Sample(sample), &mut bytes).unwrap();
            }
        }
        let events = vec![Event { name: self.event.into(), attr: self.attr, ids: vec![1] }];
        let metadata = Metadata { events, ..Metadata::default() };
        let file = File::create(scratch.path(name)).unwrap();
        let mut writer = Writer::to_file(file, metadata, None).unwrap();
        writer.write_records(&bytes).unwrap();
        self.notes.iter().for_each(|note| writer.write_note(note).unwrap());
        writer.finish(Vec::new()).unwrap();
    }
}

/// `a` and `b`, recordings of two kernels with these functions and samples.
pub fn two_kernels(old: &[(&str, u64)], new: &[(&str, u64)]) -> Scratch {
    let scratch = Scratch::new();
    Built::new().kernel(&scratch, 1, old).save(&scratch, "a");
    Built::new().kernel(&scratch, 2, new).save(&scratch, "b");
    scratch
}
