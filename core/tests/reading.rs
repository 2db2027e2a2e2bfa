//! The reader and the loader, on recordings that are built byte by byte.

mod builder;

use std::io::Write;
use std::ops::ControlFlow;

use builder::*;
use selfprof_core::export::firefox::FirefoxBuilder;
use selfprof_core::load::{Callers, LoadError, LoadOptions, LoadedSample, Loader, Recording, Sink};
use selfprof_core::perfdata::{ReadError, Reader};
use selfprof_core::profile::{Label, LabelValue, Profile};
use selfprof_core::unwind::Cut;

const KERNEL_TEXT: u64 = 0xffff_ffff_8100_0000;

fn try_load(reader: Result<Reader, ReadError>) -> Result<Profile, LoadError> {
    let options = LoadOptions { branches: true, ..LoadOptions::default() };
    Profile::load(Loader::new(reader?, options)?, vec![Label::Field("state".into())])
}

fn load(bytes: &[u8]) -> Profile {
    try_load(Reader::from_bytes(bytes)).unwrap()
}

fn error(bytes: &[u8]) -> String {
    try_load(Reader::from_bytes(bytes)).unwrap_err().to_string()
}

/// Each entry as `event command module+offset,… samples period`, innermost frame first.
fn entries(profile: &Profile) -> Vec<String> {
    let catalog = &profile.recording.catalog;
    let mut lines = Vec::new();
    for event in &profile.events {
        for entry in &event.entries {
            let places = catalog.walk(entry.stack).map(|location| catalog[location].place);
            let frames: Vec<_> = places
                .map(|place| {
                    format!("{}+{:x}", catalog[place.module].name, place.recorded_offset())
                })
                .collect();
            let (thread, weight) = (catalog[entry.thread].name(), entry.weight);
            lines.push(format!(
                "{} {thread} {} {} {}",
                event.name,
                frames.join(","),
                weight.samples,
                weight.period
            ));
        }
    }
    lines
}

fn small(big: bool, attr_size: usize) -> Builder {
    let faults = Event {
        name: "faults",
        kind: 1,
        config: 2,
        fields: IDENTIFIER | IP | TID | TIME,
        precision: 2,
        ..Event::default()
    };
    let mut built = Builder { big, attr_size, ..Builder::new(&[Event::clock(), faults]) };
    built.comm(7, 1, "app").mmap(7, 2, 0x1000, "/nowhere/a").stack(7, 3, &[0x1010, 0x1020]).round();
    built.sample(Sample { event: 1, tid: 7, time: 4, ip: 0x1030, ..Sample::default() });
    built.stack(7, 5, &[0x1010, 0x1020]);
    built
}

const SMALL: [&str; 2] = ["cpu-clock app a+10,a+20 2 20", "faults app a+30 1 1"];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_form_gives_the_same_profile() {
    for (big, attr_size) in [(false, 64), (false, 128), (false, 400), (true, 80), (true, 136)] {
        let plain = small(big, attr_size);
        for built in [&plain, plain.clone().compress(81, 7), plain.clone().compress(83, 13)] {
            for bytes in [built.file(), built.pipe(), gzip(&built.file()), gzip(&built.pipe())] {
                let streamed = try_load(Reader::from_stream(std::io::Cursor::new(bytes.clone())));
                for profile in [load(&bytes), streamed.unwrap()] {
                    assert_eq!(entries(&profile), SMALL);
                    assert_eq!(profile.events[1].attr.precision(), 2);
                    assert_eq!(profile.recording.metadata.hostname.as_deref(), Some("elsewhere"));
                    assert!(profile.recording.quality.whole_file);
                }
            }
        }
    }
}

#[test]
fn a_32_bit_big_endian_producer_stores_feature_bits_in_halves() {
    let mut file = small(true, 96).file();
    file[72..80].rotate_left(4);
    assert_eq!(entries(&load(&file)), SMALL);
}

#[test]
fn a_directory_is_read_with_all_its_parts() {
    let folder = tempfile::tempdir().unwrap();
    let mut main = Builder::new(&[Event::clock()]);
    let (mut first, mut second) = (main.clone(), main.clone());
    main.features.push((24, vec![1, 0, 0, 0, 0, 0, 0, 0]));
    main.comm(7, 0, "app");
    first.stack(7, 9, &[0x1010]).compress(81, 1000);
    second.mmap(7, 2, 0x1000, "/nowhere/a").stack(7, 3, &[0x1010]).compress(81, 1000);
    assert!(matches!(Reader::open(folder.path()), Err(ReadError::Directory)));
    for (name, bytes) in [("data", main.file()), ("data.0", first.data), ("data.1", second.data)] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    for path in [folder.path(), &folder.path().join("data")] {
        assert_eq!(entries(&try_load(Reader::open(path)).unwrap()), ["cpu-clock app a+10 2 20"]);
    }
}

#[test]
fn each_sample_meets_the_mappings_of_its_moment() {
    let mut built = Builder::new(&[Event::clock()]);
    built
        .stack(7, 30, &[0x1010])
        .stack(8, 50, &[0x1010])
        .stack(7, 10, &[0x1810])
        .stack(7, 31, &[0x1810])
        .round();
    built
        .comm(7, 11, "app")
        .mmap(7, 5, 0x1000, "/x/old")
        .fork(8, 7, 15)
        .mmap(7, 20, 0x1800, "/x/new")
        .round();
    let expected = ["app old+810 1 10", "app old+10 1 10", "app new+10 1 10", "app old+10 1 10"];
    assert_eq!(entries(&load(&built.file())), expected.map(|entry| format!("cpu-clock {entry}")));
}

/// Copies of the parent's mappings would take 30 GB.
#[test]
fn children_share_the_mappings_that_they_leave_alone() {
    let mut built = Builder::new(&[Event::clock()]);
    (1..20_000).for_each(|page| _ = built.mmap(7, 1, page << 12, "/x/a"));
    (8..20_000).for_each(|child| _ = built.fork(child, 7, 2).mmap(child, 2, 0x1800, "/x/b"));
    built.stack(7, 3, &[0x1810]).stack(9, 4, &[0x1810, 0x1011, 0x2811]);
    let expected = ["cpu-clock :7 a+810 1 10", "cpu-clock :9 b+10,a+11,a+811 1 10"];
    assert_eq!(entries(&load(&built.file())), expected);
}

#[test]
fn order_holds_across_batches() {
    let mut built = Builder::new(&[Event::clock()]);
    // Each round brings the mapping that the samples of the round before it need.
    for round in 1..=40 {
        (0..2000).for_each(|_| _ = built.stack(7, 100 * round + 50, &[0x1010]));
        built.round().mmap(7, 100 * round, 0x1000, &format!("/x/{round}"));
    }
    let expected: Vec<_> =
        (1..=40).map(|round| format!("cpu-clock :7 {round}+10 2000 20000")).collect();
    assert_eq!(entries(&load(&built.file())), expected);
}

#[test]
fn a_leader_samples_for_its_group() {
    let leader = Event { fields: USUAL | READ, read_format: 0b1101, ..Event::clock() };
    let mut built = Builder::new(&[leader.clone(), Event { name: "member", config: 2, ..leader }]);
    for (time, clock, member) in [(1, 100, 5), (2, 250, 5), (3, 300, 12)] {
        let reading = &[2, 999, clock, 100, member, 101];
        built.sample(Sample { tid: 7, time, ip: 1, period: 77, reading, ..Sample::default() });
    }
    assert_eq!(
        entries(&load(&built.file())),
        ["cpu-clock :7 [unknown]+1 3 300", "member :7 [unknown]+1 2 12"]
    );
}

#[test]
fn deferred_frames_join_their_samples() {
    let mut built = Builder::new(&[Event::clock()]);
    built.mmap(0, 0, KERNEL_TEXT, "/lib/modules/snd-hda.ko.xz").mmap(7, 1, 0x1000, "/x/a");
    for (time, cookie) in [(2, 55), (3, 55), (9, 56)] {
        let chain = &[KERNEL, KERNEL_TEXT, DEFERRED, cookie];
        built.sample(Sample {
            tid: 7,
            time,
            in_kernel: true,
            ip: KERNEL_TEXT,
            period: 1,
            chain,
            ..Sample::default()
        });
    }
    built.sideband(22, 2, 7, 4, built.bytes().words(&[55, 2, 0x1010, 0x1020]));
    let profile = load(&built.file());
    let top = "cpu-clock :7 [snd_hda]+ffffffff81000000";
    assert_eq!(
        entries(&profile),
        [format!("{top},a+10,a+20 2 2"), format!("{top},[truncated]+0 1 1")]
    );
    assert_eq!(profile.recording.quality.truncated_stacks, 1);
}

#[test]
fn a_chain_at_the_kernels_limit_is_cut() {
    let without_branches =
        Event { fields: USUAL | BRANCHES, branch_options: 1 << 11, ..Event::clock() };
    for event in [Event::clock(), without_branches] {
        let mut built = Builder::new(&[event]);
        built.stack(7, 1, &[0x1010; 126]).stack(7, 2, &[0x1010; 127]);
        assert_eq!(load(&built.file()).recording.quality.truncated_stacks, 1);
    }
}

#[test]
fn without_callers_the_same_stacks_count_as_cut() {
    let mut built = Builder::new(&[Event::clock()]);
    built.mmap(7, 1, 0x1000, "/x/a").mmap(7, 1, Cut::MAPPING_START, "[truncated]");
    built.stack(7, 2, &[0x1010, 0x1020, Cut::NoTables.address()]);
    built.stack(7, 3, &[0x1010; 127]).stack(7, 4, &[0x1010, 0x1020]).stack(7, 5, &[0x1010, 0x1030]);
    let options = LoadOptions { skip_callers: true, ..LoadOptions::default() };
    let loader = Loader::new(Reader::from_bytes(&built.file()).unwrap(), options).unwrap();
    let (without, with) = (Profile::load(loader, vec![]).unwrap(), load(&built.file()));
    assert_eq!(entries(&without)[1], "cpu-clock :7 a+10 2 20");
    assert_eq!(without.recording.quality.truncated_stacks, 2);
    assert_eq!(without.recording.warnings, with.recording.warnings);
    let notices = with.recording.notices().iter().map(|notice| (notice.kind(), notice.share()));
    assert_eq!(
        notices.collect::<Vec<_>>(),
        [("cut-stacks", Some(0.25)), ("cut-stacks", Some(0.25)), ("unnamed-code", Some(1.0))]
    );
}

#[test]
fn branches_read_alike_in_both_byte_orders() {
    for big in [false, true] {
        let event = Event { fields: USUAL | BRANCHES, ..Event::clock() };
        let mut built = Builder { big, ..Builder::new(&[event]) };
        let branches = &[(0x30, 0x10, true, 300), (0x30, 0x10, false, 5), (0, 0, false, 0)];
        built.sample(Sample { tid: 7, time: 1, ip: 1, branches, ..Sample::default() });
        let event = &load(&built.file()).events[0];
        let [branch] = event.branches[..] else { panic!("{:?}", event.branches) };
        assert_eq!((branch.taken, branch.mispredicted, branch.cycles), (2, 1, 305));
        assert_eq!((event.blocks[0].runs, event.blocks[0].cycles), (1, 300));
    }
}

#[test]
fn a_branch_call_stack_becomes_the_stack() {
    let mut built = Builder::new(&[Event {
        fields: USUAL | BRANCHES,
        branch_options: 1 << 11,
        ..Event::clock()
    }]);
    let branches = &[(0x1020, 0x1000, false, 0), (0x1040, 0x1018, false, 0)];
    built.mmap(7, 1, 0x1000, "/x/a");
    built.sample(Sample {
        tid: 7,
        time: 2,
        ip: 0x1008,
        chain: &[USER, 0x1008],
        branches,
        ..Sample::default()
    });
    assert_eq!(entries(&load(&built.file())), ["cpu-clock :7 a+8,a+21,a+41 1 0"]);
}

#[test]
fn tracepoint_fields_follow_the_producers_byte_order() {
    let format =
        "name: switch\nID: 9\nformat:\n\tfield:short state;\toffset:2;\tsize:2;\tsigned:1;\n";
    for big in [false, true] {
        let event = Event { kind: 2, config: 9, fields: USUAL | RAW, ..Event::default() };
        let mut built = Builder { big, ..Builder::new(&[event]) };
        let start =
            built.bytes().raw(b"\x17\x08\x44tracing0.6\0").raw(&[big.into(), 8]).halves(&[4096]);
        let headers = start.raw(b"header_page\0").words(&[0]).raw(b"header_event\0").words(&[0]);
        let formats =
            headers.halves(&[0, 1]).raw(b"sched\0").halves(&[1]).words(&[format.len() as u64]);
        built.features.push((1, formats.raw(format.as_bytes()).bytes));
        let raw = &built.bytes().int(9, 2).int(-3_i64 as u64, 2).bytes;
        built.sample(Sample { tid: 7, time: 1, raw, ..Sample::default() });
        let profile = load(&built.file());
        assert_eq!(profile.events[0].name, "sched:switch");
        assert_eq!(
            profile.label_values[profile.events[0].entries[0].labels.0 as usize],
            [LabelValue::Number(-3)]
        );
    }
}

#[test]
fn the_unknown_is_skipped_and_counted() {
    let mut built = small(false, 128);
    built.features.push((200, vec![1; 9]));
    built.record(60, 0, built.bytes().words(&[1]));
    built.record(999, 0, built.bytes());
    built.record(71, 0, built.bytes().words(&[24, 0, 0, 0, 0])).data.extend([0xff; 24]);
    built.stack(7, 6, &[0x1010, 0x1020]);
    for bytes in [built.file(), built.pipe()] {
        let profile = load(&bytes);
        assert_eq!(profile.events[0].total.samples, 3);
        let warnings = profile.recording.warnings.join("\n");
        for expected in
            ["types were skipped: 2", "sections were skipped: 1", "payloads were skipped: 1"]
        {
            assert!(warnings.contains(expected), "{warnings}");
        }
    }
}

#[test]
fn perfs_totals_of_losses_are_not_counted_twice() {
    let mut built = Builder::new(&[Event::clock()]);
    built.sideband(2, 0, 7, 6, built.bytes().words(&[100, 40]));
    built.sideband(13, 0, 7, 7, built.bytes().words(&[2]));
    built.sideband(13, 0, 0, 0, built.bytes().words(&[45]));
    assert_eq!(load(&built.file()).recording.quality.lost_samples, 47);
}

#[test]
fn ticks_that_a_period_covers_are_not_lost() {
    let mut built = Builder::new(&[Event::clock()]);
    for (time, period) in [(1, 1), (2, 4), (3, 2)] {
        built.sample(Sample { tid: 7, time, period, ..Sample::default() });
    }
    built.sideband(13, 0, 0, 0, built.bytes().words(&[5]));
    assert_eq!(load(&built.file()).recording.quality.lost_samples, 1);
}

#[test]
fn a_cut_or_unfinished_file_says_where_it_ends() {
    let built = small(false, 128);
    let (file, end) = (built.file(), built.data_offset() + built.data.len());
    let mut unfinished = file[..end].to_vec();
    unfinished[48..56].fill(0);
    let pipe = built.pipe();
    for (bytes, samples) in [
        (&file[..end - 1], 1),
        (&file[..end + 40], 2),
        (&unfinished, 2),
        (&pipe[..pipe.len() - 9], 1),
    ] {
        let profile = load(bytes);
        assert_eq!(profile.events[0].total.samples, samples);
        assert!(!profile.recording.quality.whole_file);
        assert!(profile.recording.warnings[0].contains(&format!("ends at byte {}", bytes.len())));
    }
}

#[test]
fn damage_is_an_error_with_offset_and_type() {
    let mut whole = small(false, 128);
    let offset = whole.data_offset() + whole.data.len();
    whole.stack(7, 9, &[0x1010]).stack(7, 10, &[0x1010]);
    let (size, id, chain_length) = (6, 8, 48);
    for (at, bytes) in [
        (size, &[0, 0][..]),
        (size, &[0, 9]),
        (size, &[16, 0]),
        (id, &[9; 8]),
        (chain_length, &[0xff; 8]),
    ] {
        let mut file = whole.file();
        file[offset + at..][..bytes.len()].copy_from_slice(bytes);
        let error = error(&file);
        assert!(error.contains(" record at offset 0x"), "{error}");
        assert!(
            bytes == [16, 0] || error.contains(&format!("the SAMPLE record at offset {offset:#x}")),
            "{error}"
        );
    }
    let mut garbled = small(false, 128);
    garbled.record(81, 0, garbled.bytes().words(&[1, 2, 3]));
    assert!(error(&garbled.file()).contains(&format!("COMPRESSED record at offset {offset:#x}")));
}

#[test]
fn other_things_get_their_own_messages() {
    assert!(error(b"").contains("empty"));
    assert!(error("# Samples: 2K of event\n 5% größe\n".as_bytes()).contains("text"));
    assert!(error(b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0").contains("PERFILE2"));
    assert!(
        error(&small(false, 128).file()[..150]).contains("ends at byte 150, inside its header")
    );
}

#[test]
fn huge_claims_are_met_without_huge_work() {
    let mut claims = small(false, 128).file();
    claims[32..40].copy_from_slice(&(3_u64 << 30).to_le_bytes());
    assert!(error(&claims).contains("inside its header"));

    let mut bomb = Builder::new(&[Event::clock()]);
    bomb.record(999, 0, bomb.bytes().raw(&[0; 65_000]));
    let record = zstd::encode_all(&std::mem::take(&mut bomb.data).repeat(200)[..], 19).unwrap();
    bomb.record(81, 0, bomb.bytes().raw(&record.repeat(60_000 / record.len())));
    assert!(error(&bomb.file()).contains("limit"));

    let mut repeated = small(false, 128);
    (0..500).for_each(|_| _ = repeated.mmap(7, 2, 0x1000, "/nowhere/a"));
    assert_eq!(entries(&load(&repeated.file())), SMALL);
}

#[test]
fn offsets_past_4_gib_are_reached() {
    use std::os::unix::fs::FileExt;
    const PAYLOAD: u64 = 5 << 30;
    let mut built = small(false, 128);
    built.record(71, 0, built.bytes().words(&[PAYLOAD, 0, 0, 0, 0]));
    let (start, file) = (built.pipe(), tempfile::NamedTempFile::new().unwrap());
    built.data.clear();
    file.as_file().write_all_at(&start, 0).unwrap();
    file.as_file()
        .write_all_at(&built.stack(7, 9, &[0x1010]).data, start.len() as u64 + PAYLOAD)
        .unwrap();
    assert_eq!(try_load(Reader::open(file.path())).unwrap().events[0].total.samples, 3);
}

#[test]
fn a_stretch_across_a_loss_is_not_running_time() {
    let mut built = Builder::new(&[Event::clock()]);
    let (switch, out) = (14, 1 << 13);
    for (misc, time) in [(0, 100), (out, 130), (0, 200), (out, 9000)] {
        built.sideband(switch, misc, 7, time, built.bytes());
    }
    built.sideband(2, 0, 7, 9001, built.bytes().words(&[100, 40])).stack(7, 110, &[0x1010]);
    assert_eq!(load(&built.file()).recording.quality.unsampled_ns, Some(20));
}

fn loader(built: &Builder) -> Loader {
    Loader::new(Reader::from_bytes(&built.file()).unwrap(), LoadOptions::default()).unwrap()
}

/// Each sample's frames spell its number in binary, below as many more.
fn distinct_stacks(count: u64) -> Builder {
    let mut built = Builder::new(&[Event::clock()]);
    built.mmap(7, 1, 0x1000, "/x/a");
    for number in 0..count {
        let frames: Vec<_> = (0..40).map(|bit| 0x1010 + (number << 28 >> bit & 1)).collect();
        built.stack(7, 2 + number, &frames);
    }
    built
}

#[test]
fn stacks_past_the_limit_are_refused_unless_none_is_kept() {
    let built = distinct_stacks(100);
    let load = |limit, callers| {
        Profile::load(loader(&built).with_stack_limit(limit).with_callers(callers), Vec::new())
    };
    assert_eq!(load(100, Callers::Kept).unwrap().events[0].entries.len(), 100);
    let refusal = load(99, Callers::Kept).unwrap_err().to_string();
    assert!(
        refusal.contains("more than 99 distinct stacks") && refusal.contains("--time"),
        "{refusal}"
    );
    assert_eq!(load(99, Callers::Skipped).unwrap().events[0].total.samples, 100);
}

#[test]
fn fleeting_stacks_are_whole_and_do_not_pile_up() {
    struct Numbers(Vec<u64>);
    impl Sink for Numbers {
        fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
            let catalog = &recording.catalog;
            let bits =
                catalog.walk(sample.stack).map(|id| catalog[id].place.recorded_offset() - 0x10);
            self.0.push(bits.enumerate().map(|(at, bit)| bit << at).sum::<u64>() >> 28);
            ControlFlow::Continue(())
        }
    }
    let mut numbers = Numbers(Vec::new());
    let built = distinct_stacks(4000);
    let recording = loader(&built).with_callers(Callers::Fleeting).stream(&mut numbers).unwrap();
    assert_eq!(numbers.0, Vec::from_iter(0..4000));
    assert!(recording.catalog.stack_count() < 70_000);
}

#[test]
fn firefox_gets_running_time_for_cycles() {
    let mut built = Builder::new(&[Event { name: "cycles", kind: 0, ..Event::clock() }]);
    let (switch, out) = (14, 1 << 13);
    for (misc, time) in [(0, 1000), (out, 6000), (0, 50_000)] {
        built.sideband(switch, misc, 7, time, built.bytes());
    }
    built.stack(7, 4000, &[0x1010]).stack(7, 55_000, &[0x1010]);
    let (mut builder, mut text) = (FirefoxBuilder::default(), Vec::new());
    loader(&built).stream(&mut builder).unwrap();
    builder.write(&mut text).unwrap();
    let profile: serde_json::Value = serde_json::from_slice(&text).unwrap();
    assert_eq!(profile["threads"][0]["samples"]["threadCPUDelta"], serde_json::json!([3, 7]));
}
