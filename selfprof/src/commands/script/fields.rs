//! Which fields of a sample are printed.

use std::str::FromStr;

use selfprof_core::event::{Attr, EventType, SampleType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Comm,
    Pid,
    Tid,
    Cpu,
    Time,
    Period,
    Event,
    Trace,
    Address,
    Weight,
    DataSource,
    Ip,
    Symbol,
    SymbolOffset,
    Dso,
    SrcLine,
    Branches,
    BranchSymbols,
    UserRegisters,
    InterruptRegisters,
    PhysicalAddress,
}

/// Each field with its name, and with what an event must record to have it.
const FIELDS: [(&str, Field, SampleType); 21] = [
    ("comm", Field::Comm, SampleType::TID),
    ("pid", Field::Pid, SampleType::TID),
    ("tid", Field::Tid, SampleType::TID),
    ("cpu", Field::Cpu, SampleType::CPU),
    ("time", Field::Time, SampleType::TIME),
    ("period", Field::Period, SampleType::all()),
    ("event", Field::Event, SampleType::all()),
    ("trace", Field::Trace, SampleType::all()),
    ("addr", Field::Address, SampleType::ADDR),
    ("weight", Field::Weight, SampleType::WEIGHT.union(SampleType::WEIGHT_STRUCT)),
    ("data_src", Field::DataSource, SampleType::DATA_SRC),
    ("ip", Field::Ip, SampleType::IP),
    ("sym", Field::Symbol, SampleType::IP),
    ("symoff", Field::SymbolOffset, SampleType::IP),
    ("dso", Field::Dso, SampleType::IP),
    ("srcline", Field::SrcLine, SampleType::IP),
    ("brstack", Field::Branches, SampleType::BRANCH_STACK),
    ("brstacksym", Field::BranchSymbols, SampleType::BRANCH_STACK),
    ("uregs", Field::UserRegisters, SampleType::REGS_USER),
    ("iregs", Field::InterruptRegisters, SampleType::REGS_INTR),
    ("phys_addr", Field::PhysicalAddress, SampleType::PHYS_ADDR),
];

#[derive(Clone, Copy, Debug, Default)]
pub struct Fields(u32);

/// One `-F`.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    replaces: bool,
    added: Fields,
    removed: Fields,
}

impl Fields {
    fn of(fields: impl IntoIterator<Item = Field>) -> Self {
        Self(fields.into_iter().fold(0, |bits, field| bits | 1 << field as u32))
    }

    pub fn has(self, field: Field) -> bool {
        self.0 & 1 << field as u32 != 0
    }

    /// Those that are chosen and that the event records.
    pub fn for_event(attr: &Attr, selections: &[Selection]) -> Self {
        use Field::*;
        let mut usual = vec![Comm, Tid, Cpu, Time, Event, Trace];
        if attr.kind != EventType::TRACEPOINT {
            usual.extend([Period, Address]);
        }
        if attr.kind != EventType::TRACEPOINT || has_stacks(attr) {
            usual.extend([Ip, Symbol, SymbolOffset, Dso]);
        }
        let chosen = selections.iter().fold(Self::of(usual).0, |bits, selection| {
            (if selection.replaces { 0 } else { bits } | selection.added.0) & !selection.removed.0
        });
        let recorded = FIELDS.iter().filter(|(.., needs)| attr.sample_type.intersects(*needs));
        Self(chosen & Self::of(recorded.map(|(_, field, _)| *field)).0)
    }
}

pub fn has_stacks(attr: &Attr) -> bool {
    attr.sample_type.intersects(SampleType::CALLCHAIN | SampleType::STACK_USER)
}

impl Selection {
    pub fn adds(&self, field: Field) -> bool {
        self.added.has(field)
    }
}

impl FromStr for Selection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut selection = Self::default();
        for word in text.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            let name = word.trim_start_matches(['+', '-']);
            let Some((_, field, _)) = FIELDS.iter().find(|(known, ..)| *known == name) else {
                let known = FIELDS.map(|(name, ..)| name).join(", ");
                return Err(format!("there is no field `{name}`; choose among {known}"));
            };
            selection.replaces |= name == word;
            let set =
                if word.starts_with('-') { &mut selection.removed } else { &mut selection.added };
            set.0 |= Fields::of([*field]).0;
        }
        Ok(selection)
    }
}
