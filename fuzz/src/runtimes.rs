//! Go's table of functions, a jitdump's unwinding records, and the dynamic section.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use selfprof_core::address::{ElfAddress, RuntimeAddress};
use selfprof_core::arch::{PERF_IP, SAMPLED_REGISTERS};
use selfprof_core::binary::{Binaries, Binary, SearchOptions};
use selfprof_core::event::{
    CpuMode, Inode, Mmap, Origin, Record, Registers, Sample, Words, context,
};
use selfprof_core::process::Machine;
use selfprof_core::symbol::{Detail, Names};
use selfprof_core::unwind::Unwinder;

/// Where the input lies in the file that wraps it, which is loaded at address zero.
const INPUT: u64 = 0x100;
/// Where the seeds have their code, from the start of the input.
const CODE: u64 = 0x400;
const LOADED_AT: u64 = 0x40_0000;
const STACK_AT: u64 = 0x7ff0_0000;

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn halves(halves: &[u32]) -> Vec<u8> {
    halves.iter().flat_map(|half| half.to_le_bytes()).collect()
}

fn placed(parts: &[(u64, &[u8])]) -> Vec<u8> {
    parts.iter().fold(Vec::new(), |mut whole, (at, bytes)| {
        whole.resize(*at as usize, 0);
        whole.extend(*bytes);
        whole
    })
}

/// An ELF file without sections, whose dynamic section is at the start of `input`.
fn wrapped(input: &[u8]) -> Vec<u8> {
    let size = INPUT + input.len() as u64;
    let header = words(&[0x0001_0102_464c_457f, 0, 0x1_003e_0003, 0, 64, 0, 0x38_0040 << 32, 2]);
    let load = words(&[7 << 32 | 1, 0, 0, 0, size, size, 8]);
    let dynamic = words(&[6 << 32 | 2, INPUT, INPUT, INPUT, 0, 0, 8]);
    placed(&[(0, &[header, load, dynamic].concat()), (INPUT, input)])
}

/// An address is only given to a function that holds it.
fn check_names(file: Vec<u8>) {
    let names = Names::new(Arc::new(Binary::from_bytes(file).unwrap()));
    let functions: Vec<_> = names.functions().take(16).cloned().collect();
    let inside = functions
        .iter()
        .flat_map(|function| [0, function.size / 2].map(|at| function.start.0 + at));
    let addresses: Vec<_> = inside.map(ElfAddress).collect();
    for resolved in names.resolve(&addresses, Detail::Lines) {
        let (Some(symbol), Some(address)) = (resolved.symbol, resolved.address) else { continue };
        assert!(address.0 - symbol.start.0 < symbol.size, "{symbol:?} does not hold {address:?}");
    }
}

pub fn check_dynamic_section(input: &[u8]) {
    check_names(wrapped(input));
}

pub fn check_go_table(input: &[u8]) {
    let file = wrapped(input);
    let mut machine = Machine::default();
    map(&mut machine, LOADED_AT, Some(&crate::scratch_file("go", &file)));
    check_stacks(&machine, LOADED_AT + INPUT + CODE, input);
    check_names(file);
}

pub fn check_jitdump(input: &[u8]) {
    let mut machine = Machine::default();
    let folder = crate::scratch_path("dumps");
    std::fs::create_dir_all(&folder).unwrap();
    let path = folder.join("jit-1.dump");
    // Overwriting would wait for the disk.
    std::fs::remove_file(&path).ok();
    std::fs::write(&path, input).unwrap();
    map(&mut machine, 2 * LOADED_AT, Some(&path));
    map(&mut machine, LOADED_AT, None);
    check_stacks(&machine, LOADED_AT, input);
}

fn map(machine: &mut Machine, start: u64, file: Option<&Path>) {
    let inode = file.map(|path| path.metadata().unwrap().ino());
    machine.apply(&Record::Mmap(Mmap {
        mode: CpuMode::User,
        pid: 1,
        start,
        length: 0x8000,
        inode: inode.map(|number| Inode { major: 0, minor: 0, number, generation: 0 }),
        executable: true,
        path: file.map_or(b"//anon", |path| path.as_os_str().as_bytes()),
        ..Mmap::default()
    }));
}

/// Unwinds from several addresses after `code`. The end of `input` chooses the stack's words.
fn check_stacks(machine: &Machine, code: u64, input: &[u8]) {
    let word = |byte: &u8| match *byte {
        offset @ ..0x80 => code + u64::from(offset),
        slot => STACK_AT + 8 * u64::from(slot - 0x80),
    };
    let stack: Vec<_> = input.iter().rev().take(24).map(word).collect();
    let mut unwinder = Unwinder::new(Arc::new(Binaries::new(SearchOptions::nowhere())));
    for (time, ip) in (1..).zip((code..code + 0x80).step_by(9)) {
        let mut values = [STACK_AT; SAMPLED_REGISTERS.count_ones() as usize];
        values[PERF_IP as usize] = ip;
        let kernels = [&[context::USER, ip][..], stack.get(1..).unwrap_or_default()].concat();
        let sample = Sample {
            mode: CpuMode::User,
            origin: Origin { pid: 1, time, ..Origin::default() },
            chain: Words::of(&kernels),
            user_registers: Some(Registers {
                abi: 2,
                mask: SAMPLED_REGISTERS,
                values: Words::of(&values),
            }),
            stack: &words(&stack),
            ..Sample::default()
        };
        let (space, mut chain) = (machine.space(1), Vec::new());
        unwinder.unwind(&sample, space, &mut chain);
        for entry in chain.iter().skip(2) {
            let is_mapped = |back| space.find(RuntimeAddress(entry.wrapping_sub(back))).is_some();
            assert!(is_mapped(1) || is_mapped(2), "{entry:#x} is not code: {chain:x?}");
        }
    }
}

/// Symbols that are counted by either kind of hash table.
pub fn dynamic_seeds() -> [Vec<u8>; 2] {
    [(4, halves(&[1, 2])), (0x6fff_fef5, halves(&[1, 1, 1, 0, 0, 0, 1, 1]))].map(|(tag, hash)| {
        let at = |offset| INPUT + offset;
        let entries = [5, at(0x80), 10, 8, 6, at(0x90), tag, at(0xc0), 7, at(0x90), 8, 24, 0, 0];
        let symbols = words(&[0, 0, 0, 0x1_0012 << 32 | 1, at(0x10), 8]);
        placed(&[(0, &words(&entries)), (0x80, b"\0work\0\0\0"), (0x90, &symbols), (0xc0, &hash)])
    })
}

/// In each layout: a function that switches stacks, and one with an inlined call that calls it.
pub fn go_seeds() -> [Vec<u8>; 4] {
    const NAMES: &[u8] = b"\0runtime.systemstack\0main.run\0main.run.func1\0a.go\0";
    const VALUES: &[u8] = b"\0\x02\x01\x10\x3f\0\x02\x20\x01\x20\0";
    let (names, units, values, index, records, module) = (0x60, 0xa0, 0xb0, 0xc0, 0x100, 0x200);
    let text = INPUT + CODE;
    [0xfb, 0xfa, 0xf0, 0xf1].map(|magic: u8| {
        let (is_oldest, has_offsets) = (magic == 0xfb, magic < 0xf2);
        let entries = |entries: &[u64]| match has_offsets {
            true => halves(&entries.iter().map(|entry| *entry as u32).collect::<Vec<_>>()),
            false => words(entries),
        };
        let first = if has_offsets { 0 } else { text };
        let (name_base, value_base, record) = if is_oldest {
            (names as u32, values as u32, records)
        } else {
            (0, 0, records - index)
        };
        let function = |entry, name| {
            let list = value_base + 1;
            let fields = halves(&[name_base + name, 0, 0, list, list + 5, list, 3, 0]);
            let start_line = halves(if magic == 0xf1 { &[1] } else { &[] });
            let rest = halves(&[4 << 24, 0, 0, list + 5, 0, 0, 0, 0]);
            [entries(&[entry]), fields, start_line, rest].concat()
        };
        let table = entries(&[first, record, first + 0x40, record + 0x60, first + 0x80]);
        let header = match magic {
            0xfb => [words(&[2]), table.clone(), halves(&[units as u32])].concat(),
            0xfa => words(&[2, 1, names, units, names, values, index]),
            _ => words(&[2, 1, text, names, units, names, values, index]),
        };
        let mut fields = [0; 48];
        (fields[0], fields[20], fields[22], fields[40]) = (INPUT, text, text, INPUT + 0x1e0);
        let prologue_and_call = b"\x55\x48\x89\xe5\xe8\xb7\xff\xff\xff\xff\xd0\x5d\xc3";
        placed(&[
            (0, &[&[magic, 0xff, 0xff, 0xff, 0, 0, 1, 8][..], &header].concat()),
            (names, NAMES),
            (units, &halves(&[name_base + 45])),
            (values, VALUES),
            (index, &table),
            (records, &function(first, 1)),
            (records + 0x60, &function(first + 0x40, 21)),
            (0x1e0, &halves(&[0, 30, 0x30, 30, 0x30])),
            (module, &words(&fields)),
            (CODE, b"\xff\xd7\xc3"),
            (CODE + 0x40, prologue_and_call),
            (CODE + 0x80, &[0x49, 0x82, 0x02, 0x4b].repeat(6)),
        ])
    })
}

/// A function with tables and code, and its move.
pub fn jitdump_seed() -> Vec<u8> {
    let common = b"\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0";
    let entry =
        [&halves(&[20, 28, -0x60_i32 as u32, 0x40])[..], b"\0\x44\x0e\x10\x7b\x0e\x08\0"].concat();
    let code =
        [&b"\x48\x83\xec\x08"[..], &b"\xff\xd1".repeat(27), b"\x90\x48\x83\xc4\x08\xc3"].concat();
    [
        &words(&[1 << 32 | 0x4a69_5444, 40, 0, 0, 0, 96 << 32 | 4, 0, 56, 8, 0])[..],
        common,
        &entry,
        &words(&[0, 122 << 32, 1, 0, LOADED_AT, LOADED_AT, 0x40, 9]),
        b"f\0",
        &code,
        &words(&[64 << 32 | 1, 5, 0, 0, LOADED_AT, LOADED_AT + 0x40, 0x40, 9]),
        &[0x06, 0x82, 0x46].repeat(8),
    ]
    .concat()
}
