//! pprof's gzipped protocol buffer, with everything named, so that no reader needs the binaries.

use std::io::{self, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use flate2::write::GzEncoder;
use hashbrown::HashMap;
use prost::Message;

use super::pprof_schema as schema;
use crate::event::{EventKind, Unit};
use crate::load::{FunctionId, FunctionKind};
use crate::process::{ModuleId, Thread};
use crate::profile::{EventProfile, Figure, Profile};

const SAMPLES_PER_PIECE: usize = 1024;

/// Writes all events: each has two values, its samples and their periods. A heap's have
/// their blocks and their bytes.
pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    write_since(profile, None, out)
}

/// The same, with the date and time at which the profile began.
#[doc(hidden)]
pub fn write_since(
    profile: &Profile,
    began: Option<SystemTime>,
    out: &mut impl Write,
) -> io::Result<()> {
    let _phase = tracing::info_span!("report.export").entered();
    let mut builder = Builder { profile, ids: HashMap::new(), pprof: schema::Profile::default() };
    builder.string("");
    builder.add_events();
    builder.add_code();
    let mut gzip = GzEncoder::new(out, flate2::Compression::fast());
    builder.write_samples(&mut gzip)?;
    builder.pprof.comment =
        profile.recording.warnings.iter().map(|warning| builder.string(warning)).collect();
    let (first, last) = profile.recording.sampled_span.unwrap_or_default();
    builder.pprof.duration_nanos = signed(last - first);
    let since_1970 =
        began.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    builder.pprof.time_nanos = signed(since_1970.as_nanos() as u64);
    gzip.write_all(&builder.pprof.encode_to_vec())?;
    gzip.try_finish()
}

struct Builder<'a> {
    profile: &'a Profile,
    ids: HashMap<String, i64>,
    pprof: schema::Profile,
}

impl Builder<'_> {
    fn string(&mut self, text: &str) -> i64 {
        *self.ids.entry_ref(text).or_insert_with(|| {
            self.pprof.string_table.push(text.into());
            self.pprof.string_table.len() as i64 - 1
        })
    }

    fn value_type(&mut self, kind: &str, unit: &str) -> schema::ValueType {
        schema::ValueType { kind: self.string(kind), unit: self.string(unit) }
    }

    /// Stores know CPU time by the names `samples` and `cpu`, and a heap by those that Go gives it.
    fn add_events(&mut self) {
        for (index, event) in self.profile.events.iter().enumerate() {
            let EventProfile { name, attr, total, .. } = event;
            let (samples, sum) = match event.description().kind() {
                EventKind::Allocated => ("alloc_objects".into(), "alloc_space"),
                EventKind::LiveAtPeak => ("peak_objects".into(), "peak_space"),
                EventKind::LiveAtEnd => ("inuse_objects".into(), "inuse_space"),
                _ if index == 0 => ("samples".into(), if attr.is_clock() { "cpu" } else { name }),
                _ => (format!("{name}_samples"), &**name),
            };
            let unit = match event.description().unit() {
                Unit::Nanoseconds => "nanoseconds",
                Unit::Count => "count",
                Unit::Bytes => "bytes",
            };
            let (sum, samples) = (self.value_type(sum, unit), self.value_type(&samples, "count"));
            self.pprof.sample_type.extend([samples, sum]);
            if index == 0 {
                (self.pprof.period_type, self.pprof.default_sample_type) = (Some(sum), sum.kind);
                let mean = total.period.checked_div(total.samples);
                self.pprof.period =
                    signed(mean.or(event.description().time_per_sample()).unwrap_or(0));
                if event.description().unit() == Unit::Bytes {
                    self.pprof.period_type = Some(self.value_type("space", unit));
                    self.pprof.period = signed(attr.sample_period);
                }
            }
        }
    }

    /// Addresses are offsets in their files, wherever those were loaded.
    fn add_code(&mut self) {
        let catalog = &self.profile.recording.catalog;
        let mut mappings: HashMap<ModuleId, u64> = HashMap::new();
        let mut functions: HashMap<(FunctionId, Option<&str>), u64> = HashMap::new();
        // Readers take the first mapping for the program, which is the first file to be mapped.
        let mut modules: Vec<_> =
            catalog.locations.iter().map(|location| &catalog[location.place.module]).collect();
        modules
            .sort_by_key(|module| (module.key.kind != crate::binary::ModuleKind::File, module.id));
        modules.dedup_by_key(|module| module.id);
        for (id, module) in (1..).zip(modules) {
            mappings.insert(module.id, id);
            let mapping = schema::Mapping {
                id,
                memory_limit: u64::MAX,
                filename: self.string(&module.key.path.to_string_lossy()),
                build_id: self.string(&module.key.build_id.map(String::from).unwrap_or_default()),
                has_functions: true,
                has_filenames: true,
                has_line_numbers: true,
                has_inline_frames: true,
            };
            self.pprof.mapping.push(mapping);
        }
        for (id, location) in (1..).zip(&catalog.locations) {
            let lines = location.frames.iter().map(|frame| {
                let (function, file) = (&catalog[frame.function], frame.file.as_deref());
                let function_id = *functions.entry((frame.function, file)).or_insert_with(|| {
                    let system_name = match &function.kind {
                        FunctionKind::Physical(symbol) => &symbol.linkage_name,
                        _ => &function.name,
                    };
                    let described = schema::Function {
                        id: self.pprof.function.len() as u64 + 1,
                        name: self.string(&function.name),
                        system_name: self.string(system_name),
                        filename: self.string(file.unwrap_or_default()),
                    };
                    self.pprof.function.push(described);
                    described.id
                });
                schema::Line { function_id, line: frame.line.unwrap_or(0).into() }
            });
            let (line, place) = (lines.collect(), location.place);
            let (mapping_id, address) = (mappings[&place.module], place.offset.0);
            self.pprof.location.push(schema::Location { id, mapping_id, address, line });
        }
    }

    /// Messages that follow each other read as one, so samples are written a few at a time.
    fn write_samples(&mut self, out: &mut impl Write) -> io::Result<()> {
        let catalog = &self.profile.recording.catalog;
        let events = &self.profile.events;
        let (mut piece, mut bytes) = (schema::Profile::default(), Vec::new());
        let mut labels_by_thread = HashMap::new();
        for (index, event) in events.iter().enumerate() {
            let blocks = self.profile.recording.heap_figure(event, Figure::Allocations);
            let mut blocks = blocks.iter().flat_map(|blocks| &blocks.entries).map(|entry| {
                (entry.weight.period as f64 * Figure::Allocations.unit(&event.attr)).round() as u64
            });
            for entries in event.entries.chunks(SAMPLES_PER_PIECE) {
                piece.sample.resize_with(entries.len(), schema::Sample::default);
                for (entry, sample) in entries.iter().zip(&mut piece.sample) {
                    let labels = labels_by_thread.entry(entry.thread);
                    sample
                        .label
                        .clone_from(labels.or_insert_with(|| self.labels(&catalog[entry.thread])));
                    sample.value.clear();
                    sample.value.resize(2 * events.len(), 0);
                    sample.value[2 * index] = signed(blocks.next().unwrap_or(entry.weight.samples));
                    sample.value[2 * index + 1] = signed(entry.weight.period);
                    sample.location_id.clear();
                    catalog
                        .walk(entry.stack)
                        .for_each(|id| sample.location_id.push(u64::from(id.0) + 1));
                }
                bytes.clear();
                piece.encode(&mut bytes)?;
                out.write_all(&bytes)?;
            }
        }
        Ok(())
    }

    fn labels(&mut self, thread: &Thread) -> Vec<schema::Label> {
        let labels = [
            ("thread", thread.name().into_owned()),
            ("pid", thread.pid.to_string()),
            ("tid", thread.tid.to_string()),
        ];
        let label = |(key, text): (&str, String)| schema::Label {
            key: self.string(key),
            text: self.string(&text),
        };
        labels.map(label).into()
    }
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
