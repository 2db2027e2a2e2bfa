//! Tracepoint formats, and samples read by them.

use selfprof_core::event::{ByteOrder, TracepointFormat};

/// The text of a format, then a zero byte, then a sample's raw data.
pub fn check(bytes: &[u8]) {
    let mut parts = bytes.splitn(2, |byte| *byte == 0);
    let text = String::from_utf8_lossy(parts.next().unwrap_or_default());
    if let Ok(format) = TracepointFormat::parse("fuzz", &text) {
        let raw = parts.next().unwrap_or_default();
        read_fields(&format, raw, ByteOrder::Little);
        read_fields(&format, raw, ByteOrder::Big);
    }
}

pub(crate) fn read_fields(format: &TracepointFormat, raw: &[u8], order: ByteOrder) {
    for field in &format.fields {
        assert!(format.field(&field.name).is_some());
        let value = field.value(raw, order);
        std::hint::black_box(value.map(|value| (value.to_string(), value.as_u64())));
    }
}
