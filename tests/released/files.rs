//! What the release stored opens whole.

use serde_json::Value;

use super::Both;
use crate::support::{Run, is_root, perf_events, row};

impl Both {
    /// Checks that both find the same in `file`, and returns this build's report.
    #[track_caller]
    fn assert_same_reading(&self, file: &str) -> Value {
        let line = format!("report --format json --children -i {file}");
        let (old, present) = (self.old(&line).json(), self.present(&line).json());
        assert_eq!(present["quality"]["whole_file"], true, "{file}");
        assert_eq!(figures(&old), figures(&present), "{file}");
        let line = format!("script -G -F tid,time,event,period,trace -i {file}");
        assert_eq!(
            self.old(&line).succeed().stdout,
            self.present(&line).succeed().stdout,
            "{file}"
        );
        present
    }
}

/// Each event's totals, and the figures of the program's own functions.
fn figures(report: &Value) -> Vec<String> {
    let mut figures = Vec::new();
    for event in report["events"].as_array().unwrap() {
        let name = &event["name"];
        figures.push(format!("{name} {} {}", event["samples"], event["period"]));
        let own = event["rows"].as_array().unwrap().iter().filter(|row| row["dso"] == "program");
        let own = own.filter(|row| !row["symbol"].as_str().unwrap().starts_with("0x"));
        figures.extend(own.map(|row| format!("{name} {} {}", row["symbol"], row["total_period"])));
    }
    figures.sort();
    figures
}

#[test]
fn its_recordings_open_whole() {
    let Some(both) = Both::with_program().filter(|_| perf_events()) else { return };
    for flags in ["", "-z", "--keep-stacks", "--call-graph none -e cpu-clock,page-faults"] {
        both.old(&format!("record {flags} -- ./program 100")).succeed();
        assert!(
            row(&both.assert_same_reading("perf.data"), "sixty")["total_period"].as_u64() > Some(0)
        );
    }
    let piped = both.old("record -o - -- ./program 100").output().unwrap().stdout;
    both.scratch.write("piped", piped);
    row(&both.assert_same_reading("piped"), "sixty");
}

#[test]
fn its_probes_and_waits_open_whole() {
    let Some(both) = Both::with_program().filter(|_| is_root() && perf_events()) else { return };
    both.old("record --probe 'main argc' --probe ten%return -- ./program 10").succeed();
    both.assert_same_reading("perf.data");
    assert!(both.present("script").succeed().stdout.contains("argc=2"));
    both.old("record --off-cpu -- sh -c 'sleep 0.1; ./program 50'").succeed();
    let report = both.assert_same_reading("perf.data");
    let mut events = report["events"].as_array().unwrap().iter();
    let waits = events.find(|event| event["name"] == "off-cpu").unwrap();
    assert!(waits["period"].as_u64() > Some(100_000_000), "{waits}");
}

#[test]
fn its_cache_and_its_archive_name_a_program_that_is_gone() {
    let Some(both) = Both::with_program().filter(|_| perf_events()) else { return };
    both.old("record -- ./program 100").succeed();
    both.old("archive -o packed.tar.zst").succeed();
    both.scratch.shell("rm program").succeed();
    let from_cache = both.assert_same_reading("perf.data");
    row(&from_cache, "sixty");
    assert!(both.present("report --sort srcline").succeed().stdout.contains("shares.c:5"));

    both.scratch.shell("rm -r cache").succeed();
    assert!(!both.present("report").succeed().stdout.contains("sixty"));
    both.present("archive --unpack packed.tar.zst").succeed();
    assert_eq!(figures(&both.assert_same_reading("packed/perf.data")), figures(&from_cache));
}
