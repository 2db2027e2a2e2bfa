//! The records of a jitdump, in which a runtime describes each function that it compiles. The file
//! grows while it is read.

use crate::event::{ByteOrder, Cursor, Malformed};

const MAGIC: u32 = 0x4A69_5444;
/// The dump's times are counts of the CPU, which samples cannot be compared with.
const CPU_TIMESTAMPS: u64 = 1;
const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
const CODE_UNWINDING_INFO: u32 = 4;

pub(crate) enum DumpRecord<'a> {
    /// `code` is empty if the runtime left it out.
    Load {
        placed: Placed,
        name: &'a [u8],
        code: &'a [u8],
    },
    Move(Placed),
    /// An `.eh_frame` and its `.eh_frame_hdr`, for the function that is loaded next.
    Unwinding {
        tables: &'a [u8],
        index_size: u64,
    },
    Other,
}

/// Where a function lies from some time on.
#[derive(Clone, Copy)]
pub(crate) struct Placed {
    /// On the monotonic clock; 0 if that is not known.
    pub time: u64,
    pub start: u64,
    pub size: u64,
    /// The number that it was loaded with.
    pub index: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct DumpReader {
    /// The byte order, and whether the times can be used.
    header: Option<(ByteOrder, bool)>,
}

impl DumpReader {
    /// The record that `bytes` start with and its length, if it is whole.
    pub fn next<'a>(
        &mut self,
        bytes: &'a [u8],
    ) -> Result<Option<(DumpRecord<'a>, usize)>, Malformed> {
        let Some((order, timed)) = self.header else {
            return Ok(self.read_header(bytes)?.map(|length| (DumpRecord::Other, length)));
        };
        let mut fields = Cursor::new(bytes, order);
        let (Ok(kind), Ok(length), Ok(time)) = (fields.u32(), fields.u32(), fields.u64()) else {
            return Ok(None);
        };
        let body_length =
            length.checked_sub(16).ok_or(Malformed("a record's size is too small"))?;
        let Ok(whole) = fields.take(body_length.into()) else { return Ok(None) };
        let mut body = Cursor::new(whole, order);
        let time = if timed { time } else { 0 };
        let mut placed_after = |skipped| {
            body.take(skipped)?;
            Ok(Placed { time, start: body.u64()?, size: body.u64()?, index: body.u64()? })
        };
        let part = |from: usize, size: u64| whole.get(from..)?.get(..usize::try_from(size).ok()?);
        let record = match kind {
            CODE_LOAD => {
                // The process, the thread, and the address once more.
                let placed = placed_after(16)?;
                let name = body.c_string();
                let code = part(40 + name.len() + 1, placed.size).unwrap_or_default();
                DumpRecord::Load { placed, name, code }
            }
            // Likewise, and the old address.
            CODE_MOVE => DumpRecord::Move(placed_after(24)?),
            // Names do not depend on it, so a damaged one is passed over.
            CODE_UNWINDING_INFO => {
                match (body.u64().ok().and_then(|size| part(24, size)), body.u64()) {
                    (Some(tables), Ok(index_size)) => DumpRecord::Unwinding { tables, index_size },
                    _ => DumpRecord::Other,
                }
            }
            _ => DumpRecord::Other,
        };
        Ok(Some((record, length as usize)))
    }

    fn read_header(&mut self, bytes: &[u8]) -> Result<Option<usize>, Malformed> {
        let Some(header) = bytes.get(..40) else { return Ok(None) };
        let order = [ByteOrder::Little, ByteOrder::Big]
            .into_iter()
            .find(|order| Cursor::new(header, *order).u32() == Ok(MAGIC))
            .ok_or(Malformed("it does not start as a jitdump does"))?;
        let length = (Cursor::new(&header[8..], order).u32()? as usize).max(header.len());
        let flags = Cursor::new(&header[32..], order).u64()?;
        self.header = (length <= bytes.len()).then_some((order, flags & CPU_TIMESTAMPS == 0));
        Ok(self.header.map(|_| length))
    }
}
