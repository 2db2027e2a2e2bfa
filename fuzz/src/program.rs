//! An ELF file with arbitrary code and unwind tables.

use arbitrary::Arbitrary;

/// Where the code lies in the file, which is loaded at address zero.
pub const CODE: u64 = 0x200;
/// How much code there is.
pub const CODE_SIZE: u64 = 0x100;
pub const BUILD_ID: [u8; 8] = *b"fuzzfuzz";

const NOTE: u64 = 0x180;
const HEADER_TABLE: u64 = CODE + CODE_SIZE;
const MAX_FUNCTIONS: usize = 8;
const TABLES: u64 = HEADER_TABLE + 16 + 8 * MAX_FUNCTIONS as u64;

#[derive(Arbitrary, Debug)]
pub struct Program {
    pub machine: Machine,
    place: Place,
    entry: u8,
    functions: Vec<Function>,
    code: Vec<Instruction>,
    /// Positions in the finished file, and what to put there.
    damage: Vec<(u16, u8)>,
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
pub enum Machine {
    X86_64 = 62,
    Aarch64 = 183,
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Place {
    IndexedEhFrame,
    EhFrame,
    DebugFrame,
}

#[derive(Arbitrary, Debug)]
struct Function {
    length: u8,
    signal: bool,
    directives: Vec<u8>,
}

#[derive(Arbitrary, Debug)]
enum Instruction {
    Call(i8),
    IndirectCall,
    Return,
    Word(u32),
    Bytes(Vec<u8>),
}

/// Appends each number in the size of its type.
macro_rules! put {
    ($out:expr, $($number:expr),+) => {{ $($out.extend($number.to_le_bytes());)+ }};
}

impl Program {
    pub fn to_elf(&self) -> Vec<u8> {
        let (tables, index) = self.tables();
        let names: &[u8] = match self.place {
            Place::DebugFrame => b"\0.shstrtab\0.debug_frame\0",
            _ => b"\0.shstrtab\0.eh_frame\0",
        };
        let names_at = TABLES + tables.len() as u64;
        let sections_at = (names_at + names.len() as u64).next_multiple_of(8);
        let mut segments = vec![(1_u32, 0, sections_at), (4, NOTE, 24)];
        if self.place == Place::IndexedEhFrame {
            segments.push((0x6474_e550, HEADER_TABLE, index.len() as u64));
        }

        let mut out = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
        put!(
            out,
            3_u16,
            self.machine as u16,
            1_u32,
            CODE + u64::from(self.entry),
            64_u64,
            sections_at,
            0_u32
        );
        put!(out, 64_u16, 56_u16, segments.len() as u16, 64_u16, 3_u16, 1_u16);
        for (kind, at, size) in segments {
            put!(out, kind, 5_u32, at, at, at, size, size, 4_u64);
        }
        let note = [&[4, 0, 0, 0, 8, 0, 0, 0, 3, 0, 0, 0][..], b"GNU\0", &BUILD_ID].concat();
        let parts = [(NOTE, note), (CODE, self.code()), (HEADER_TABLE, index), (TABLES, tables)];
        for (at, bytes) in parts {
            out.resize(at as usize, 0);
            out.extend(bytes);
        }
        out.extend(names);
        out.resize(sections_at as usize + 64, 0);
        let sections =
            [(1_u32, 3_u32, names_at, names.len() as u64), (11, 1, TABLES, names_at - TABLES)];
        for (name, kind, at, size) in sections {
            put!(out, name, kind, 0_u64, at, at, size, 0_u64, 1_u64, 0_u64);
        }
        let length = out.len();
        self.damage.iter().for_each(|&(at, byte)| out[usize::from(at) % length] = byte);
        out
    }

    /// What is not given is filled with calls, so that many addresses are return addresses.
    fn code(&self) -> Vec<u8> {
        let is_arm = self.machine == Machine::Aarch64;
        let word = |word: u32| word.to_le_bytes().to_vec();
        let indirect_call = if is_arm { word(0xd63f_0000) } else { vec![0xff, 0xd0] };
        let given = self.code.iter().flat_map(|instruction| match instruction {
            Instruction::Call(by) if is_arm => word(0x9400_0000 | *by as u32 & 0x03ff_ffff),
            Instruction::Return if is_arm => word(0xd65f_03c0),
            Instruction::Call(by) => [&[0xe8][..], &i32::from(*by).to_le_bytes()].concat(),
            Instruction::IndirectCall => indirect_call.clone(),
            Instruction::Word(bits) => word(*bits),
            Instruction::Return => vec![0xc3],
            Instruction::Bytes(bytes) => bytes.clone(),
        });
        given.chain(indirect_call.iter().copied().cycle()).take(CODE_SIZE as usize).collect()
    }

    /// The entries of the functions, each after a common entry of its own; and `.eh_frame_hdr`.
    fn tables(&self) -> (Vec<u8>, Vec<u8>) {
        let functions = &self.functions[..self.functions.len().min(MAX_FUNCTIONS)];
        let (mut tables, mut index, mut start) = (Vec::new(), vec![1, 3, 3, 3], CODE);
        put!(index, TABLES as u32, functions.len() as u32);
        for function in functions {
            let common_at = tables.len() as u32;
            let is_debug = self.place == Place::DebugFrame;
            let mut common = Vec::from(if is_debug { [0xff; 4] } else { [0; 4] });
            common.extend(if function.signal { &b"\x01S\0"[..] } else { b"\x01\0" });
            // Factors 1 and -8, the return column, and the rule at a function's entry.
            common.extend(match self.machine {
                Machine::X86_64 => [1, 0x78, 16, 0x0c, 7, 8, 0x90, 1],
                Machine::Aarch64 => [1, 0x78, 30, 0x0c, 31, 0, 0, 0],
            });
            put!(tables, common.len() as u32);
            tables.extend(common);

            let at = tables.len() as u32;
            let link = if is_debug { common_at } else { at + 4 - common_at };
            put!(index, start as u32, TABLES as u32 + at);
            put!(
                tables,
                20 + function.directives.len() as u32,
                link,
                start,
                u64::from(function.length)
            );
            tables.extend(&function.directives);
            start += u64::from(function.length);
        }
        (tables, index)
    }
}
