//! A well-formed recording with arbitrary contents, which gets past the reader to what lies behind.

use std::fs::{self, File};

use arbitrary::Arbitrary;
use selfprof_core::arch::SAMPLED_REGISTERS;
use selfprof_core::event::{
    Attr, AttrFlags, BuildId, Event, EventType, ReadFormat, SampleType, TracepointFormat,
};
use selfprof_core::perfdata::{Group, ListedBuildId, Metadata, Writer};

use crate::step::Step;

pub const TRACEPOINT: &str = "name: point\nID: 0\nformat:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:int number;\toffset:2;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] text;\toffset:6;\tsize:4;\tsigned:0;
\tfield:char comm[4];\toffset:10;\tsize:4;\tsigned:0;\n";

#[derive(Arbitrary, Debug)]
pub struct Recording {
    pipe: bool,
    compressed: bool,
    finished: bool,
    grouped: bool,
    first_event: EventShape,
    more_events: [Option<EventShape>; 2],
    steps: Vec<Step>,
}

#[derive(Arbitrary, Clone, Debug)]
struct EventShape {
    kind: u8,
    config: u8,
    period: u16,
    /// Bits that differ from those of an ordinary recording.
    fields: u32,
    flags: u32,
    read_format: u8,
    branch_options: u32,
}

impl Recording {
    /// The recording as a file or a pipe would hold it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let metadata = self.metadata();
        let events = metadata.events.clone();
        let path = crate::scratch_file("recording", &[]);
        let start = if self.pipe { Writer::to_pipe } else { Writer::to_file };
        let mut writer =
            start(File::create(&path).unwrap(), metadata, self.compressed.then_some(1)).unwrap();
        let mut time = 1000;
        for step in &self.steps {
            step.write(&events, &mut time, &mut writer).unwrap();
        }
        if self.finished {
            let id = BuildId::new(&[1; 20]).unwrap();
            let listed = ListedBuildId { path: "/missing/program".into(), id, kernel: false };
            writer.finish(vec![listed]).unwrap();
        } else {
            writer.commit().unwrap();
        }
        fs::read(path).unwrap()
    }

    fn metadata(&self) -> Metadata {
        let shapes = [&self.first_event].into_iter().chain(self.more_events.iter().flatten());
        let events: Vec<_> = shapes.zip(1..).map(|(shape, id)| shape.to_event(id)).collect();
        Metadata {
            groups: Vec::from_iter(
                self.grouped.then_some(Group { leader: 0, members: events.len() }),
            ),
            events,
            hostname: Some("elsewhere".into()),
            cpus_available: Some(4),
            cpus_online: Some(4),
            command_line: vec!["selfprof".into()],
            arch: Some(std::env::consts::ARCH.into()),
            tracepoints: vec![TracepointFormat::parse("fuzz", TRACEPOINT).unwrap()],
            ..Metadata::default()
        }
    }
}

impl EventShape {
    fn to_event(&self, id: u64) -> Event {
        use SampleType as T;
        let usual = T::IP | T::TID | T::TIME | T::PERIOD | T::CALLCHAIN;
        let attr = Attr {
            kind: EventType(u32::from(self.kind % 7)),
            config: self.config.into(),
            sample_period: self.period.into(),
            sample_type: (usual ^ T::from_bits_truncate(self.fields.into())) | T::IDENTIFIER,
            read_format: ReadFormat::from_bits_truncate(self.read_format.into()),
            flags: AttrFlags::from_bits_truncate(self.flags.into()) | AttrFlags::SAMPLE_ID_ALL,
            branch_sample_type: u64::from(self.branch_options) & !(1 << 19),
            sample_regs_user: SAMPLED_REGISTERS,
            ..Attr::default()
        };
        let name = attr.generic_name().replace("context-switches", "off-cpu");
        Event { name, attr, ids: vec![id] }
    }
}
