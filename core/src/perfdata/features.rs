//! The feature sections that hold a recording's [`Metadata`].

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{Group, ListedBuildId, Metadata, tracing_data};
use crate::event::{Attr, BuildId, CpuMode, Cursor, Malformed, RawRecord, RecordKind, misc};

pub const TRACING_DATA: u64 = 1;
pub const BUILD_ID: u64 = 2;
const HOSTNAME: u64 = 3;
const OS_RELEASE: u64 = 4;
const VERSION: u64 = 5;
const ARCH: u64 = 6;
const CPU_COUNT: u64 = 7;
const CPU_DESCRIPTION: u64 = 8;
const COMMAND_LINE: u64 = 11;
const EVENT_DESCRIPTIONS: u64 = 12;
const BRANCH_STACK: u64 = 15;
const GROUPS: u64 = 17;
pub const DIRECTORY: u64 = 24;
const COMPRESSED: u64 = 27;
/// Features from here on were not defined when this was written.
pub const FIRST_UNKNOWN: u64 = 34;

const ZSTD: u32 = 1;
const TEXT_ALIGNMENT: usize = 64;

/// Whether [`parse`] takes anything from the feature.
pub fn is_needed(feature: u64) -> bool {
    matches!(feature, TRACING_DATA..=CPU_DESCRIPTION | COMMAND_LINE | EVENT_DESCRIPTIONS | GROUPS)
}

pub fn parse(feature: u64, mut section: Cursor, into: &mut Metadata) -> Result<(), Malformed> {
    let cursor = &mut section;
    // A recorder that failed to find a fact leaves its section empty.
    if cursor.rest.is_empty() {
        return Ok(());
    }
    match feature {
        TRACING_DATA => into.tracepoints = tracing_data::parse(cursor.rest)?,
        BUILD_ID => {
            while let Some(record) = RawRecord::first(cursor.rest, cursor.order)? {
                cursor.take(record.size() as u64)?;
                let body = Cursor::new(record.body, cursor.order);
                into.build_ids.extend(parse_build_id(record.misc, body)?);
            }
        }
        HOSTNAME => into.hostname = Some(text(cursor)?),
        OS_RELEASE => into.os_release = Some(text(cursor)?),
        VERSION => into.version = Some(text(cursor)?),
        ARCH => into.arch = Some(text(cursor)?),
        CPU_DESCRIPTION => into.cpu_description = Some(text(cursor)?),
        CPU_COUNT => {
            (into.cpus_available, into.cpus_online) = (Some(cursor.u32()?), Some(cursor.u32()?));
        }
        COMMAND_LINE => into.command_line = list(cursor, text)?,
        EVENT_DESCRIPTIONS => parse_event_names(cursor, into)?,
        GROUPS => {
            into.groups = list(cursor, |cursor| {
                text(cursor)?;
                Ok(Group { leader: cursor.u32()? as usize, members: cursor.u32()? as usize })
            })?;
        }
        _ => {}
    }
    Ok(())
}

pub fn parse_build_id(bits: u16, mut body: Cursor) -> Result<Option<ListedBuildId>, Malformed> {
    let _pid = body.i32()?;
    let field = body.take(24)?;
    let stated = (bits & misc::BUILD_ID_SIZE != 0).then_some(field[BuildId::MAX_LENGTH].into());
    let id = BuildId::new(&field[..stated.unwrap_or(usize::MAX).min(BuildId::MAX_LENGTH)]);
    let mode = CpuMode::from_misc(bits);
    Ok(id.filter(|_| !matches!(mode, CpuMode::GuestKernel | CpuMode::GuestUser)).map(|id| {
        let path = OsStr::from_bytes(body.c_string()).into();
        ListedBuildId { path, id, kernel: mode == CpuMode::Kernel }
    }))
}

fn parse_event_names(cursor: &mut Cursor, into: &mut Metadata) -> Result<(), Malformed> {
    let (count, attr_size) = (cursor.u32()?, cursor.u32()?);
    let by_first_id: hashbrown::HashMap<u64, usize> = into
        .events
        .iter()
        .enumerate()
        .filter_map(|(at, event)| Some((*event.ids.first()?, at)))
        .collect();
    for position in 0..count as usize {
        cursor.take(attr_size.into())?;
        let id_count = cursor.u32()?;
        let name = text(cursor)?;
        let first_id = cursor.words(id_count.into())?.get(0);
        let index = first_id.and_then(|id| by_first_id.get(&id).copied()).unwrap_or(position);
        if let Some(event) = into.events.get_mut(index) {
            event.name = name;
        }
    }
    Ok(())
}

fn text(cursor: &mut Cursor) -> Result<String, Malformed> {
    let length = cursor.u32()?;
    cursor.padded_text(length.into())
}

fn list<T>(
    cursor: &mut Cursor,
    item: impl Fn(&mut Cursor) -> Result<T, Malformed>,
) -> Result<Vec<T>, Malformed> {
    (0..cursor.u32()?).map(|_| item(cursor)).collect()
}

/// Every feature that `metadata` fills, with its section, in the order of their numbers.
pub fn encode(metadata: &Metadata) -> Vec<(u64, Vec<u8>)> {
    let texts = [
        (HOSTNAME, &metadata.hostname),
        (OS_RELEASE, &metadata.os_release),
        (VERSION, &metadata.version),
        (ARCH, &metadata.arch),
        (CPU_DESCRIPTION, &metadata.cpu_description),
    ];
    let mut sections: Vec<_> =
        texts.iter().filter_map(|(id, text)| Some((*id, encode_text(text.as_ref()?)))).collect();
    if let (Some(available), Some(online)) = (metadata.cpus_available, metadata.cpus_online) {
        sections.push((CPU_COUNT, numbers(&[available as usize, online as usize])));
    }
    let mut arguments = numbers(&[metadata.command_line.len()]);
    arguments.extend(metadata.command_line.iter().flat_map(|argument| encode_text(argument)));
    sections.push((COMMAND_LINE, arguments));

    let mut events = numbers(&[metadata.events.len(), Attr::SIZE]);
    for event in &metadata.events {
        events.extend(event.attr.to_bytes());
        events.extend(numbers(&[event.ids.len()]));
        events.extend(encode_text(&event.name));
        events.extend(bytemuck::cast_slice(&event.ids));
    }
    sections.push((EVENT_DESCRIPTIONS, events));
    if !metadata.groups.is_empty() {
        let mut groups = numbers(&[metadata.groups.len()]);
        for group in &metadata.groups {
            groups.extend(encode_text("{anon_group}"));
            groups.extend(numbers(&[group.leader, group.members]));
        }
        sections.push((GROUPS, groups));
    }
    if metadata.events.iter().any(|event| event.attr.branch_sample_type != 0) {
        sections.push((BRANCH_STACK, Vec::new()));
    }
    if !metadata.tracepoints.is_empty() {
        sections.push((TRACING_DATA, tracing_data::encode(&metadata.tracepoints)));
    }
    sections.sort();
    sections
}

/// Build ids as records, which are also their feature's section.
pub fn encode_build_ids(listed: &[ListedBuildId]) -> Vec<u8> {
    let mut out = Vec::new();
    for ListedBuildId { path, id, kernel } in listed {
        let length = [id.as_bytes().len() as u8, 0, 0, 0];
        let host = (-1_i32).to_ne_bytes();
        let mut body = [&host[..], id.padded(), &length, path.as_os_str().as_bytes()].concat();
        body.resize((body.len() + 1).next_multiple_of(8).min(RawRecord::MAX_BODY), 0);
        let misc =
            misc::BUILD_ID_SIZE | if *kernel { CpuMode::Kernel } else { CpuMode::User } as u16;
        RawRecord { kind: RecordKind::HEADER_BUILD_ID, misc, body: &body }.write_to(&mut out);
    }
    out
}

/// The feature that tells perf how to expand records, and how long one can get.
pub fn encode_compression(level: i32, longest_expansion: usize) -> (u64, Vec<u8>) {
    let version = 0;
    let ratio = 0;
    (COMPRESSED, numbers(&[version, ZSTD as usize, level as usize, ratio, longest_expansion]))
}

fn numbers(values: &[usize]) -> Vec<u8> {
    values.iter().flat_map(|value| (*value as u32).to_ne_bytes()).collect()
}

fn encode_text(text: &str) -> Vec<u8> {
    let length = (text.len() + 1).next_multiple_of(TEXT_ALIGNMENT);
    let mut out = [&numbers(&[length]), text.as_bytes()].concat();
    out.resize(4 + length, 0);
    out
}
