//! The kernel is named only from the kernel that was recorded.

use std::sync::Arc;

use selfprof_core::address::FileOffset;
use selfprof_core::binary::{Binaries, ModuleKey, ModuleKind, SearchOptions};
use selfprof_core::perfdata::Metadata;
use selfprof_core::symbol::{Detail, Query, Resolved, Symbolizer, running_kernel};

use super::{is_cached, symbols};
use crate::support::{Run, Scratch, is_root, public_recordings};

const LOADED_AT: u64 = 0xffff_ffff_9a00_0000;

fn kernel(build_id: Option<&str>) -> ModuleKey {
    let kind = ModuleKind::Kernel { anchor: Some(("_text".into(), LOADED_AT)) };
    let build_id = build_id.map(|id| id.parse().unwrap());
    ModuleKey { build_id, ..ModuleKey::new(kind, "[kernel.kallsyms]") }
}

/// For a recording from another machine.
fn symbolizer(options: SearchOptions) -> Symbolizer {
    Symbolizer::new(Arc::new(Binaries::new(
        options.for_recording("-".as_ref(), &Metadata::default()),
    )))
}

fn resolve(symbolizer: &Symbolizer, module: &ModuleKey, address: u64) -> Resolved {
    let query = Query { offset: FileOffset(address), epoch: 0 };
    symbolizer.resolve(module, &[query], Detail::Lines).remove(0)
}

fn name(symbolizer: &Symbolizer, module: &ModuleKey, address: u64) -> Option<String> {
    resolve(symbolizer, module, address).symbol.map(|symbol| symbol.name.to_string())
}

#[test]
fn the_running_kernel_names_another_boot_of_itself_and_no_other_kernel() {
    if !is_root() {
        return;
    }
    let running = running_kernel().remove(0);
    let listed = Scratch::new().shell("grep -m1 ' T vfs_read$' /proc/kallsyms").succeed().stdout;
    let address = u64::from_str_radix(&listed[..16], 16).unwrap() - running.start + LOADED_AT + 1;
    let symbolizer = symbolizer(SearchOptions::nowhere());
    let same = kernel(Some(&running.build_id.unwrap().to_string()));
    assert_eq!(name(&symbolizer, &same, address).as_deref(), Some("vfs_read"));
    for other in [kernel(Some("0123")), kernel(None)] {
        assert_eq!(name(&symbolizer, &other, address), None);
        assert!(symbolizer.problem(&other).unwrap().contains("another kernel"));
    }
}

#[test]
fn recordings_of_other_machines_take_no_names_from_this_one() {
    let Some(folder) = public_recordings() else { return };
    let scratch = Scratch::new();
    let find = format!("find -L {} -type f -size -400k -name '*perf.data*'", folder.display());
    let mut checked = 0;
    for path in scratch.shell(&find).succeed().stdout.lines() {
        let report = scratch.selfprof("report --format json -i").arg(path).json();
        let events = report["events"].as_array().unwrap();
        for row in events.iter().flat_map(|event| event["rows"].as_array().unwrap()) {
            let name = row["symbol"].as_str().unwrap();
            assert!(name.starts_with("0x") || name.starts_with("bpf_"), "{path}: {row}");
            checked += 1;
        }
    }
    assert!(checked > 100, "only {checked} rows");
}

#[test]
fn a_copy_of_kallsyms_names_the_kernel_and_its_modules_wherever_they_were_loaded() {
    let scratch = Scratch::new();
    let listing = "ffffffff81000000 T _text\nffffffff81000100 T work\nffffffff81000200 T _etext\n\
                   ffffffffc0001010 t first\t[my_disk]\nffffffffc0001100 t second\t[my_disk]\n";
    let mut options = SearchOptions::nowhere();
    options.kallsyms = Some(scratch.write("kallsyms", listing));
    let symbolizer = symbolizer(options);
    assert_eq!(name(&symbolizer, &kernel(None), LOADED_AT + 0x110).as_deref(), Some("work"));
    assert_eq!(name(&symbolizer, &kernel(None), LOADED_AT + 0x210), None);
    let start = 0xffff_ffff_c055_0000;
    let module = |path| ModuleKey::new(ModuleKind::KernelModule { start }, path);
    let disk = module("/lib/modules/6.1/my-disk.ko.xz");
    assert_eq!(name(&symbolizer, &disk, start + 0x104).as_deref(), Some("second"));
    assert_eq!(name(&symbolizer, &module("[other]"), start + 0x104), None);
}

#[test]
fn vmlinux_gives_names_and_lines_if_it_is_the_recorded_build() {
    let scratch = Scratch::new();
    scratch.write("head.s", ".globl _text\n.text\n_text: .skip 256\n");
    scratch.write("work.c", "int work(int x) {\n return x + 1; }");
    let link = "cc -g -O2 -nostdlib -static head.s work.c -o vmlinux \
                -Wl,-Ttext=0xffffffff81000000,--build-id=0xabcd,-e,work";
    scratch.shell(link).succeed();
    let mut options = SearchOptions::nowhere();
    options.vmlinux = Some(scratch.path("vmlinux"));
    let symbolizer = symbolizer(options);
    let resolved = resolve(&symbolizer, &kernel(Some("abcd")), LOADED_AT + 257);
    assert_eq!((&*resolved.frames[0].name, resolved.frames[0].line), ("work", Some(2)));
    assert_eq!(name(&symbolizer, &kernel(Some("0123")), LOADED_AT + 257), None);
    assert!(symbolizer.problem(&kernel(Some("0123"))).unwrap().contains("another build"));
}

#[test]
fn sampled_kernel_symbols_are_cached_and_archived() {
    if !is_root() {
        return;
    }
    let scratch = Scratch::new();
    let workload = "dd if=/dev/zero of=/dev/null bs=1 count=300000";
    scratch.selfprof(&format!("record -e cpu-clock -- {workload}")).succeed();
    assert!(is_cached(&scratch, "vfs_read"));
    let report = scratch.report("--dsos [kernel.kallsyms]");
    assert!(!symbols(&report).is_empty());
    assert!(symbols(&report).iter().all(|name| !name.starts_with("0x")), "{report:#}");

    // Only names that come from the archive can carry this mark.
    let mark = "sed -i '/ _text$/!s/$/_marked/' there/perf.data.binaries/*.symbols";
    let unpack = "selfprof archive -i - -o - < perf.data | selfprof archive --unpack - -o there";
    scratch.shell(&format!("{unpack}; {mark}")).succeed();
    let unpacked = scratch.report("-i there/perf.data --dsos [kernel.kallsyms]");
    assert!(symbols(&unpacked).iter().all(|name| name.ends_with("_marked")), "{unpacked:#}");
}
