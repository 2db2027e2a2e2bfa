//! The text of `-e` and `-j`, on a made-up machine with two kinds of core.

use std::fs;

use nix::unistd::{Uid, seteuid};
use selfprof_core::capture::{EventParser, parse_branch_filter};

const DEVICES: [(&str, &str); 10] = [
    ("cpu_core/type", "4"),
    ("cpu_core/cpus", "0-3"),
    ("cpu_core/format/event", "config:0-7,32-35"),
    ("cpu_core/format/umask", "config:8-15"),
    ("cpu_core/format/ldlat", "config1:0-63"),
    ("cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
    ("cpu_atom/type", "8"),
    ("cpu_atom/cpus", "4-7"),
    ("power/type", "9"),
    ("power/events/energy", "config=2"),
];

thread_local! {
    static PARSER: EventParser = parser();
}

fn parser() -> EventParser {
    let devices = crate::scratch_path("devices");
    for (name, text) in DEVICES {
        fs::create_dir_all(devices.join(name).parent().unwrap()).unwrap();
        fs::write(devices.join(name), text).unwrap();
    }
    let parser = EventParser::with_devices(&devices);
    // The parser asks for tracefs once. Refused then, it leaves the real kernel out of the fuzzing.
    let user = Uid::effective();
    seteuid(if user.is_root() { Uid::from_raw(65534) } else { user }).unwrap();
    parser.parse("no:such").unwrap_err();
    seteuid(user).unwrap();
    parser
}

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    std::hint::black_box(parse_branch_filter(&text).ok());
    if let Err(error) = PARSER.with(|parser| parser.parse(&text)) {
        assert!(!error.to_string().is_empty());
    }
}
