//! Units, and the entries in them. What cannot be read counts as absent.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{AttributeValue, DwAt, DwTag, Dwarf, UnitOffset, UnitRef};

use super::lines::LineTable;
use crate::binary::{Binary, DwarfReader};

/// Real chains of origins and of type names have a few links; damaged ones may be circles.
pub(super) const MAX_LINKS: usize = 16;

pub(super) type Value = AttributeValue<DwarfReader>;

pub(super) struct Unit {
    dwarf: Arc<Dwarf<DwarfReader>>,
    unit: gimli::Unit<DwarfReader>,
    /// What stands for a split unit in the binary, and has its lines.
    skeleton: Option<(Arc<Dwarf<DwarfReader>>, gimli::Unit<DwarfReader>)>,
    pub lines: OnceLock<LineTable>,
}

impl Unit {
    pub fn get(&self) -> UnitRef<'_, DwarfReader> {
        self.unit.unit_ref(&self.dwarf)
    }

    /// The unit as the binary itself holds it.
    pub fn in_binary(&self) -> UnitRef<'_, DwarfReader> {
        self.skeleton.as_ref().map_or(self.get(), |(dwarf, unit)| unit.unit_ref(dwarf))
    }

    pub fn is_split(&self) -> bool {
        self.skeleton.is_some()
    }
}

/// The units of a binary, followed by those of its supplement.
pub(super) struct Units {
    pub all: Vec<Unit>,
    pub own: usize,
}

impl Units {
    pub fn read(binary: &Binary) -> Self {
        let read = |dwarf: &Arc<Dwarf<DwarfReader>>| -> Vec<Unit> {
            let units =
                dwarf.units().map_while(Result::ok).filter_map(|header| dwarf.unit(header).ok());
            units.map(|unit| with_split(binary, dwarf, unit)).collect()
        };
        let dwarf = binary.dwarf();
        let mut all = dwarf.as_ref().map(read).unwrap_or_default();
        let own = all.len();
        all.extend(dwarf.and_then(|dwarf| dwarf.sup.as_ref().map(read)).unwrap_or_default());
        Self { all, own }
    }

    pub fn entry(&self, id: EntryId) -> Option<Entry<'_>> {
        Some(Entry { units: self, unit: id.0, raw: self.all[id.0].unit.entry(id.1).ok()? })
    }

    pub fn root(&self, unit: usize) -> Option<Entry<'_>> {
        self.entry(EntryId(unit, self.all[unit].unit.header.root_offset()))
    }

    /// The entry that an attribute of an entry of `unit` refers to.
    pub fn target(&self, unit: usize, value: &Value) -> Option<EntryId> {
        let (offset, among) = match *value {
            Value::UnitRef(offset) => return Some(EntryId(unit, offset)),
            Value::DebugInfoRef(offset) if self.all[unit].is_split() => {
                return Some(EntryId(unit, offset.to_unit_offset(&self.all[unit].unit.header)?));
            }
            Value::DebugInfoRef(offset) if unit < self.own => (offset, 0..self.own),
            Value::DebugInfoRef(offset) | Value::DebugInfoRefSup(offset) => {
                (offset, self.own..self.all.len())
            }
            _ => return None,
        };
        let before = |unit: &Unit| unit.in_binary().header.offset().0 <= offset.0;
        let unit = among.start + self.all[among].partition_point(before).checked_sub(1)?;
        Some(EntryId(unit, offset.to_unit_offset(&self.all[unit].unit.header)?))
    }
}

fn with_split(
    binary: &Binary,
    dwarf: &Arc<Dwarf<DwarfReader>>,
    unit: gimli::Unit<DwarfReader>,
) -> Unit {
    let split = || {
        let id = unit.dwo_id?;
        let name = dwarf.attr_string(&unit, unit.dwo_name().ok()??).ok();
        let split = binary.split_dwarf(dwarf, id, unit.comp_dir.as_deref(), name.as_deref())?;
        let mut units = split.units().map_while(|header| split.unit(header.ok()?).ok());
        let mut whole = units.find(|unit| unit.dwo_id == Some(id))?;
        whole.copy_relocated_attributes(&unit);
        Some((Arc::new(split), whole))
    };
    let (dwarf, unit, skeleton) = match split() {
        Some((split, whole)) => (split, whole, Some((dwarf.clone(), unit))),
        None => (dwarf.clone(), unit, None),
    };
    Unit { dwarf, unit, skeleton, lines: OnceLock::new() }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct EntryId(pub usize, pub UnitOffset);

#[derive(Clone)]
pub(super) struct Entry<'a> {
    pub units: &'a Units,
    pub unit: usize,
    pub raw: gimli::DebuggingInformationEntry<DwarfReader>,
}

impl<'a> Entry<'a> {
    pub fn id(&self) -> EntryId {
        EntryId(self.unit, self.raw.offset())
    }

    pub fn tag(&self) -> DwTag {
        self.raw.tag()
    }

    pub fn unit(&self) -> UnitRef<'a, DwarfReader> {
        self.units.all[self.unit].get()
    }

    pub fn own(&self, name: DwAt) -> Option<Value> {
        self.raw.attr_value(name)
    }

    fn link(&self, name: DwAt) -> Option<Self> {
        self.units.entry(self.units.target(self.unit, &self.own(name)?)?)
    }

    /// The entry that this one is a copy or the definition of.
    pub fn origin(&self) -> Option<Self> {
        self.link(gimli::DW_AT_abstract_origin).or_else(|| self.link(gimli::DW_AT_specification))
    }

    /// The nearest of this entry and its origins that has an attribute.
    pub fn holder(&self, name: DwAt) -> Option<Self> {
        let mut entry = self.clone();
        for _ in 0..MAX_LINKS {
            if entry.raw.attr(name).is_some() {
                return Some(entry);
            }
            entry = entry.origin()?;
        }
        None
    }

    pub fn follow(&self, name: DwAt) -> Option<Self> {
        self.holder(name)?.link(name)
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.holder(name)?.raw.attr(name)?.udata_value()
    }

    pub fn text(&self, name: DwAt) -> Option<String> {
        let holder = self.holder(name)?;
        Some(String::from_utf8_lossy(&holder.unit().attr_string(holder.own(name)?).ok()?).into())
    }

    pub fn name(&self) -> Option<String> {
        self.text(gimli::DW_AT_name)
    }

    /// The name as `report` prints it.
    pub fn full_name(&self) -> Option<String> {
        let linkage = self
            .text(gimli::DW_AT_linkage_name)
            .or_else(|| self.text(gimli::DW_AT_MIPS_linkage_name));
        linkage.map(|name| crate::symbol::demangle(&name).into()).or_else(|| self.name())
    }

    pub fn ranges(&self) -> Vec<Range<u64>> {
        let Ok(ranges) = self.unit().die_ranges(&self.raw) else { return Vec::new() };
        // Code that the linker dropped stays behind at address zero or one.
        let ranges = ranges.map_while(Result::ok).filter(|range| range.begin > 1);
        ranges.map(|range| range.begin..range.end).collect()
    }

    pub fn children(&self) -> Vec<Self> {
        let mut found = Vec::new();
        if let Ok(mut tree) = self.unit().unit.entries_tree(Some(self.raw.offset()))
            && let Ok(root) = tree.root()
        {
            let mut children = root.children();
            while let Ok(Some(child)) = children.next() {
                found.push(Self { raw: child.entry().clone(), units: self.units, unit: self.unit });
            }
        }
        found
    }
}
