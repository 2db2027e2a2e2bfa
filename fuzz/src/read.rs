//! The reader, on any bytes.

use std::io::{self, Cursor, Read};

use selfprof_core::event::{Record, RecordKind};
use selfprof_core::perfdata::{Layout, ReadError, Reader, TimeOrder};

/// The bytes as a file.
pub fn check_file(bytes: &[u8]) {
    let path = crate::scratch_file("perf.data", bytes);
    if let Err(error) = Reader::open(&path).and_then(decode_all) {
        assert!(!error.to_string().is_empty());
    }
}

/// The bytes from a pipe, which must read as they do from memory in whatever pieces they come.
pub fn check_pipe(bytes: &[u8]) {
    let piece = 1 + bytes.len() % 97;
    let streamed = Reader::from_stream(Pieces(Cursor::new(bytes.to_vec()), piece));
    if let (Ok(streamed), Ok(stored)) = (streamed, Reader::from_bytes(bytes))
        && streamed.layout() == Layout::Pipe
    {
        assert_eq!(list(streamed), list(stored));
    }
}

struct Pieces(Cursor<Vec<u8>>, usize);

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.1);
        self.0.read(&mut buffer[..length])
    }
}

/// The kind, size and place of each record, up to the end or the first damage.
fn list(mut reader: Reader) -> Vec<(RecordKind, usize, u64)> {
    let records = std::iter::from_fn(|| reader.next_record().ok()?);
    records.take(100_000).map(|record| (record.kind, record.size(), record.offset)).collect()
}

fn decode_all(mut reader: Reader) -> Result<(), ReadError> {
    reader.read_notes_ahead();
    let mut order = TimeOrder::default();
    while let Some(batch) = order.next_batch(&mut reader)? {
        for stored in batch {
            let decoded = reader.decoder().decode(stored.raw(), stored.event());
            let (_, record) = decoded.map_err(|cause| stored.damaged(cause))?;
            if let Record::Sample(sample) = record {
                let attr = &reader.metadata().events[stored.event()].attr;
                assert!(sample.counters(attr.read_format).count() <= sample.reading.len());
                assert_eq!(sample.branches.iter().count(), sample.branches.len());
                if let Some(format) = reader.metadata().tracepoint(attr) {
                    crate::tracepoint::read_fields(format, sample.raw, reader.decoder().order());
                }
            }
        }
    }
    std::hint::black_box((reader.take_notes(), reader.gap(), reader.skipped()));
    Ok(())
}
