//! Records back into the kernel's layout, for a recorder that rewrites samples or describes
//! what existed before it started. Borrowed words must be in this machine's byte order.

use super::{
    Attr, AttrFlags, CpuMode, Malformed, Mmap, Origin, RawRecord, Record, RecordKind, Registers,
    Sample, SampleType, misc,
};

const READ_AND_EXECUTE: u32 = 5;
const READ_AND_WRITE: u32 = 3;
const PRIVATE: u32 = 2;

/// Appends `sample` to `out` with the fields that `attr` asks for. Appends nothing and fails if
/// they exceed the 64 kB of a record.
pub fn encode_sample(attr: &Attr, sample: &Sample, out: &mut Vec<u8>) -> Result<(), Malformed> {
    use SampleType as T;
    let start = begin(out);
    let has = |field| attr.sample_type.intersects(field);
    let word_if = |field, word: u64, out: &mut Vec<u8>| {
        if has(field) {
            put_words(&[word], out);
        }
    };
    word_if(T::IDENTIFIER, sample.origin.id, out);
    word_if(T::IP, sample.ip, out);
    put_thread_and_time(attr.sample_type, &sample.origin, out);
    word_if(T::ADDR, sample.address, out);
    put_ids_and_cpu(attr.sample_type, &sample.origin, out);
    word_if(T::PERIOD, sample.period, out);
    if has(T::READ) {
        out.extend(sample.reading.as_bytes());
    }
    if has(T::CALLCHAIN) {
        put_words(&[sample.chain.len() as u64], out);
        out.extend(sample.chain.as_bytes());
    }
    if has(T::RAW) {
        let padded = (4 + sample.raw.len()).next_multiple_of(8) - 4;
        out.extend((padded as u32).to_ne_bytes());
        put_padded(sample.raw, padded, out);
    }
    if has(T::BRANCH_STACK) {
        sample.branches.write_to(attr.branch_sample_type, out);
    }
    if has(T::REGS_USER) {
        put_registers(sample.user_registers, out);
    }
    if has(T::STACK_USER) {
        put_sized(sample.stack, out);
        if !sample.stack.is_empty() {
            put_words(&[sample.stack.len() as u64], out);
        }
    }
    word_if(T::WEIGHT | T::WEIGHT_STRUCT, sample.weight, out);
    word_if(T::DATA_SRC, sample.data_source, out);
    word_if(T::TRANSACTION, sample.transaction, out);
    if has(T::REGS_INTR) {
        put_registers(sample.interrupt_registers, out);
    }
    word_if(T::PHYS_ADDR, sample.physical_address, out);
    word_if(T::CGROUP, sample.cgroup, out);
    word_if(T::DATA_PAGE_SIZE, sample.data_page_size, out);
    word_if(T::CODE_PAGE_SIZE, sample.code_page_size, out);
    if has(T::AUX) {
        put_sized(sample.aux, out);
    }
    let misc = sample.mode as u16 | bit_if(sample.exact, misc::EXACT_IP);
    finish(start, RecordKind::SAMPLE, misc, out)
}

/// Appends `record` to `out` as the kernel would write it for an event with `attr`.
pub fn encode_record(
    attr: &Attr,
    origin: &Origin,
    record: &Record,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    if let Record::Sample(sample) = record {
        return encode_sample(attr, sample, out);
    }
    let start = begin(out);
    let Some((kind, misc)) = put_body(record, origin, out) else {
        out.truncate(start);
        return Err(Malformed("its contents were not kept"));
    };
    if attr.flags.contains(AttrFlags::SAMPLE_ID_ALL) {
        put_thread_and_time(attr.sample_type, origin, out);
        put_ids_and_cpu(attr.sample_type, origin, out);
        if attr.sample_type.contains(SampleType::IDENTIFIER) {
            put_words(&[origin.id], out);
        }
    }
    finish(start, kind, misc, out)
}

fn put_body(record: &Record, origin: &Origin, out: &mut Vec<u8>) -> Option<(RecordKind, u16)> {
    Some(match *record {
        Record::Mmap(ref mmap) => (RecordKind::MMAP2, put_mmap(mmap, out)),
        Record::Comm(comm) => {
            put_pair(comm.pid, comm.tid, out);
            put_text(comm.name, out);
            (RecordKind::COMM, bit_if(comm.exec, misc::EXEC))
        }
        Record::Fork(task) | Record::Exit(task) => {
            put_pair(task.pid, task.parent_pid, out);
            put_pair(task.tid, task.parent_tid, out);
            put_words(&[task.time], out);
            let forks = matches!(record, Record::Fork(_));
            let kind = if forks { RecordKind::FORK } else { RecordKind::EXIT };
            (kind, bit_if(task.preexisting, misc::EXEC))
        }
        Record::Switch(switch) => {
            let misc = bit_if(switch.out, misc::SWITCH_OUT)
                | bit_if(switch.preempted, misc::SWITCH_PREEMPTED);
            let Some((pid, tid)) = switch.other else { return Some((RecordKind::SWITCH, misc)) };
            put_pair(pid, tid, out);
            (RecordKind::SWITCH_CPU_WIDE, misc)
        }
        Record::Lost { id, count } => {
            put_words(&[id, count], out);
            (RecordKind::LOST, 0)
        }
        Record::LostSamples(count) => {
            put_words(&[count], out);
            (RecordKind::LOST_SAMPLES, 0)
        }
        Record::Throttle(paused) => {
            put_words(&[origin.time, origin.id, origin.stream_id], out);
            (if paused { RecordKind::THROTTLE } else { RecordKind::UNTHROTTLE }, 0)
        }
        Record::KernelSymbol { address, length, name, removed } => {
            put_words(&[address], out);
            out.extend(length.to_ne_bytes());
            out.extend([0, u16::from(removed)].map(u16::to_ne_bytes).as_flattened());
            put_text(name, out);
            (RecordKind::KSYMBOL, CpuMode::Kernel as u16)
        }
        Record::DeferredChain { cookie, chain } => {
            put_words(&[cookie, chain.len() as u64], out);
            out.extend(chain.as_bytes());
            (RecordKind::CALLCHAIN_DEFERRED, CpuMode::User as u16)
        }
        Record::Sample(_) | Record::Other => return None,
    })
}

fn put_mmap(mmap: &Mmap, out: &mut Vec<u8>) -> u16 {
    put_pair(mmap.pid, mmap.tid, out);
    put_words(&[mmap.start, mmap.length, mmap.file_offset], out);
    if let Some(id) = mmap.build_id {
        out.extend([id.as_bytes().len() as u8, 0, 0, 0]);
        out.extend(id.padded());
    } else {
        let inode = mmap.inode.unwrap_or_default();
        out.extend([inode.major, inode.minor].map(u32::to_ne_bytes).as_flattened());
        put_words(&[inode.number, inode.generation], out);
    }
    let protection = if mmap.executable { READ_AND_EXECUTE } else { READ_AND_WRITE };
    out.extend([protection, PRIVATE].map(u32::to_ne_bytes).as_flattened());
    put_text(mmap.path, out);
    mmap.mode as u16
        | bit_if(mmap.build_id.is_some(), misc::MMAP_BUILD_ID)
        | bit_if(!mmap.executable, misc::MMAP_DATA)
}

fn put_thread_and_time(fields: SampleType, origin: &Origin, out: &mut Vec<u8>) {
    if fields.contains(SampleType::TID) {
        put_pair(origin.pid, origin.tid, out);
    }
    if fields.contains(SampleType::TIME) {
        put_words(&[origin.time], out);
    }
}

fn put_ids_and_cpu(fields: SampleType, origin: &Origin, out: &mut Vec<u8>) {
    if fields.contains(SampleType::ID) {
        put_words(&[origin.id], out);
    }
    if fields.contains(SampleType::STREAM_ID) {
        put_words(&[origin.stream_id], out);
    }
    if fields.contains(SampleType::CPU) {
        put_pair(origin.cpu.unwrap_or(0) as i32, 0, out);
    }
}

fn put_registers(registers: Option<Registers>, out: &mut Vec<u8>) {
    let registers = registers.unwrap_or_default();
    put_words(&[registers.abi], out);
    out.extend(registers.values.as_bytes());
}

fn put_words(words: &[u64], out: &mut Vec<u8>) {
    out.extend_from_slice(bytemuck::cast_slice(words));
}

fn put_pair(first: i32, second: i32, out: &mut Vec<u8>) {
    out.extend([first, second].map(i32::to_ne_bytes).as_flattened());
}

fn put_padded(bytes: &[u8], length: usize, out: &mut Vec<u8>) {
    let end = out.len() + length;
    out.extend(bytes);
    out.resize(end, 0);
}

fn put_sized(bytes: &[u8], out: &mut Vec<u8>) {
    let length = bytes.len().next_multiple_of(8);
    put_words(&[length as u64], out);
    put_padded(bytes, length, out);
}

fn put_text(text: &[u8], out: &mut Vec<u8>) {
    put_padded(text, (text.len() + 1).next_multiple_of(8), out);
}

fn bit_if(set: bool, bit: u16) -> u16 {
    if set { bit } else { 0 }
}

fn begin(out: &mut Vec<u8>) -> usize {
    out.extend([0; RawRecord::HEADER_SIZE]);
    out.len() - RawRecord::HEADER_SIZE
}

fn finish(start: usize, kind: RecordKind, misc: u16, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let Ok(size) = u16::try_from(out.len() - start) else {
        out.truncate(start);
        return Err(Malformed("it is longer than the 64 kB that a record can hold"));
    };
    out[start..start + 4].copy_from_slice(&kind.0.to_ne_bytes());
    out[start + 4..start + 6].copy_from_slice(&misc.to_ne_bytes());
    out[start + 6..start + 8].copy_from_slice(&size.to_ne_bytes());
    Ok(())
}
