//! The container that carries tracepoint formats, which perf shares with trace-cmd.

use crate::event::{ByteOrder, Cursor, Malformed, TracepointFormat};

const MAGIC: &[u8] = b"\x17\x08\x44tracing";
const PAGE_HEADER: &str = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\
     \tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n\
     \tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n\
     \tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";

pub fn parse(data: &[u8]) -> Result<Vec<TracepointFormat>, Malformed> {
    let rest = data.strip_prefix(MAGIC).ok_or(Malformed("the tracing data lacks its signature"))?;
    let cursor = &mut Cursor::new(rest, ByteOrder::Little);
    let _version = cursor.c_string();
    if cursor.u8()? != 0 {
        cursor.order = ByteOrder::Big;
    }
    let _word_and_page_size = cursor.take(5)?;
    for _page_and_event_header in 0..2 {
        cursor.c_string();
        sized(cursor)?;
    }
    let mut formats = Vec::new();
    parse_system("ftrace", cursor, &mut formats)?;
    for _ in 0..cursor.u32()? {
        let system = String::from_utf8_lossy(cursor.c_string());
        if system.len() > usize::from(u8::MAX) {
            return Err(Malformed("a tracepoint's system has a longer name than a file can"));
        }
        parse_system(&system, cursor, &mut formats)?;
    }
    Ok(formats)
}

fn parse_system(
    system: &str,
    cursor: &mut Cursor,
    formats: &mut Vec<TracepointFormat>,
) -> Result<(), Malformed> {
    for _ in 0..cursor.u32()? {
        formats.push(TracepointFormat::parse(system, &String::from_utf8_lossy(sized(cursor)?))?);
    }
    Ok(())
}

fn sized<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8], Malformed> {
    let length = cursor.u64()?;
    cursor.take(length)
}

pub fn encode(formats: &[TracepointFormat]) -> Vec<u8> {
    let count = |count: usize| (count as u32).to_ne_bytes();
    let sized = |text: &str| [&(text.len() as u64).to_ne_bytes(), text.as_bytes()].concat();
    let mut out = [
        MAGIC,
        b"0.6\0",
        &[u8::from(ByteOrder::NATIVE == ByteOrder::Big), size_of::<usize>() as u8],
        &count(4096),
        b"header_page\0",
        &sized(PAGE_HEADER),
        b"header_event\0",
        &sized(""),
        &count(0),
        &count(formats.len()),
    ]
    .concat();
    for format in formats {
        out.extend([format.system.as_bytes(), &[0], &count(1), &sized(&format.text)].concat());
    }
    // No kernel symbols, printk formats or saved command names.
    out.extend([&count(0)[..], &count(0), &sized("")].concat());
    out
}
