//! Profiles of an imagined program, in any number of disguises.

use std::collections::HashMap;
use std::sync::Arc;

use proptest::prelude::*;
use selfprof_core::address::{ElfAddress, FileOffset};
use selfprof_core::binary::{ModuleKey, ModuleKind};
use selfprof_core::event::{BuildId, Event};
use selfprof_core::load::{Frame, Function, FunctionId, FunctionKind, Place, StackId};
use selfprof_core::process::{Module, ModuleId, Thread, ThreadId};
use selfprof_core::profile::{Entry, EventProfile, LabelsId, Profile, Weight};
use selfprof_core::symbol::Symbol;

use super::built::Built;

pub const FUNCTIONS: usize = 6;
const LINES: usize = 4;
const BINARIES: [&str; 2] = ["app", "libx.so"];
const CLONES: [&str; 6] = ["", "", ".cold", ".isra.0", ".constprop.1.part.2", ".llvm.77"];

/// Stacks of functions and their lines, outermost first, each with its samples.
pub type Samples = Vec<(Vec<(usize, usize)>, u64)>;

pub fn samples() -> impl Strategy<Value = Samples> {
    let stack = prop::collection::vec((0..FUNCTIONS, 0..LINES), 1..5);
    prop::collection::vec((stack, 1..300_u64), 1..12)
}

/// `samples` as the build numbered `seed` would show them: with its own addresses, versions, load
/// order, hashes, clones and inserted lines, and in its own order. `rate` multiplies the samples.
pub fn profile(samples: &Samples, seed: u64, rate: u64) -> Profile {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut profile = Profile::default();
    let catalog = &mut profile.recording.catalog;
    catalog.threads.push(Thread { pid: 1, tid: 1, comm: None });
    let first = random.usize(..BINARIES.len());
    for id in 0..BINARIES.len() {
        let name = format!("{}.{}", BINARIES[(first + id) % BINARIES.len()], random.u8(..3));
        let mut key = ModuleKey::new(ModuleKind::File, &name);
        key.build_id = BuildId::new(&[&random.u128(..).to_ne_bytes()[..], &[1]].concat());
        catalog.modules.push(Arc::new(Module { id: ModuleId(id as u32), key, name: name.into() }));
    }
    let grow = |line: &mut u32, _| {
        *line += 1 + random.u32(..3);
        Some(*line)
    };
    let lines: Vec<u32> = (0..FUNCTIONS * LINES).scan(0, grow).collect();
    let hash = format!("::h{:016x}", random.u64(..));

    let mut shuffled = samples.clone();
    random.shuffle(&mut shuffled);
    let mut event =
        EventProfile { name: "cpu-clock".into(), attr: Built::new().attr, ..Default::default() };
    let mut functions = HashMap::new();
    for (frames, count) in shuffled {
        let mut stack = StackId::EMPTY;
        for (function, line) in frames {
            let module = ModuleId(((first + function) % BINARIES.len()) as u32);
            let clone = CLONES[random.usize(..CLONES.len())];
            let (id, start) = *functions.entry((function, clone)).or_insert_with(|| {
                let name: Arc<str> = format!("f{function}{hash}{clone}").into();
                let start = ElfAddress(random.u64(..1 << 40) << 8);
                let symbol = Symbol {
                    name: name.clone(),
                    linkage_name: name.clone(),
                    start,
                    size: 256,
                    unit: None,
                };
                let kind = FunctionKind::Physical(Arc::new(symbol));
                catalog.functions.push(Function { name, module, kind });
                (FunctionId(catalog.functions.len() as u32 - 1), start)
            });
            let offset = FileOffset(start.0 + line as u64);
            let location =
                catalog.intern_location(Place { module, offset, is_call: false, epoch: 0 });
            let line = Some(lines[function * LINES + line]);
            let frame = Frame { function: id, file: Some("main.c".into()), line };
            catalog.locations[location.0 as usize].frames = [frame].into();
            stack = catalog.intern_stack(stack, location);
        }
        let weight = Weight { samples: count * rate, period: count * 1_000_000 };
        event.entries.push(Entry { thread: ThreadId(0), stack, labels: LabelsId(0), weight });
        event.total += weight;
    }
    let recorded = Event { name: event.name.clone(), attr: event.attr, ids: Vec::new() };
    profile.recording.metadata.events.push(recorded);
    profile.events.push(event);
    profile
}
