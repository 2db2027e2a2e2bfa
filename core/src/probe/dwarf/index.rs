//! Every copy of every function, and every global variable.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use rayon::prelude::*;

use super::entry::{Entry, EntryId, Units, Value};
use crate::binary::Binary;
use crate::probe::names;

/// The debug information of one binary, which may be empty.
pub(in crate::probe) struct DebugInfo {
    pub(super) binary: Arc<Binary>,
    pub(super) units: Units,
    /// Each function is followed by the copies that were inlined into it.
    pub(super) instances: Vec<Instance>,
    pub(super) globals: Vec<EntryId>,
    /// The code of the functions that are not inlined, by its start.
    extents: OnceLock<Vec<Extent>>,
}

struct Extent {
    range: Range<u64>,
    host: InstanceId,
    /// The furthest end of this and all earlier ones, which may overlap.
    reach: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::probe) struct InstanceId(pub(super) usize);

/// The code of a function, or of one of its inlined copies.
pub(super) struct Instance {
    pub id: EntryId,
    /// What its copies share.
    origin: EntryId,
    /// How many instances back the one stands that it was inlined into; 0 if it was not.
    pub inlined_into: usize,
    pub ranges: Vec<Range<u64>>,
    pub start: u64,
    pub start_view: u64,
}

impl DebugInfo {
    pub fn read(binary: Arc<Binary>) -> Self {
        let units = Units::read(&binary);
        let scan = |unit| {
            let _span = tracing::info_span!("record.probes").entered();
            let mut found = Default::default();
            scan(&units, unit, &mut found);
            found
        };
        let (instances, globals): (Vec<_>, Vec<_>) =
            (0..units.own).into_par_iter().map(scan).unzip();
        let instances = instances.into_iter().flatten().collect();
        Self { binary, units, instances, globals: globals.concat(), extents: OnceLock::new() }
    }

    pub(super) fn entry_of(&self, InstanceId(index): InstanceId) -> Option<Entry<'_>> {
        self.units.entry(self.instances[index].id)
    }

    /// The instances, with their full names, whose last word `wanted` accepts.
    pub fn named(&self, wanted: impl Fn(&str) -> bool) -> Vec<(String, InstanceId)> {
        let mut known = HashMap::new();
        let named = self.instances.iter().enumerate().filter_map(|(index, instance)| {
            let name = known.entry(instance.origin).or_insert_with(|| {
                let entry = self.units.entry(instance.origin)?;
                wanted(&entry.name()?).then(|| entry.full_name())?
            });
            Some((name.clone()?, InstanceId(index)))
        });
        named.collect()
    }

    /// The instances that `typed` may mean.
    pub fn candidates(&self, typed: &str) -> Vec<(String, InstanceId)> {
        let word = names::last_word(typed);
        // Closures are numbered here, and not in their older symbols.
        let word = if word.starts_with('{') { "{" } else { word.split('[').next().unwrap_or("") };
        self.named(|name| name.starts_with(word))
    }

    pub fn name(&self, id: InstanceId) -> String {
        self.entry_of(id).and_then(|entry| entry.full_name()).unwrap_or_default()
    }

    /// Whether it is what each poll of an `async fn` or block calls.
    pub fn is_async_body(&self, id: InstanceId) -> bool {
        let entry = self.units.entry(self.instances[id.0].origin);
        entry.and_then(|entry| entry.name()).is_some_and(|name| name.starts_with("{async_"))
    }

    /// The address at which it is entered.
    pub fn start(&self, id: InstanceId) -> u64 {
        self.instances[id.0].start
    }

    /// Which of the statements at its start is its first.
    pub fn start_view(&self, id: InstanceId) -> u64 {
        self.instances[id.0].start_view
    }

    /// Whether the function whose code holds it is entered at `address`.
    pub fn host_starts_at(&self, id: InstanceId, address: u64) -> bool {
        self.start(self.host(id)) == address
    }

    pub fn is_inlined(&self, id: InstanceId) -> bool {
        self.instances[id.0].inlined_into != 0
    }

    pub fn ranges(&self, id: InstanceId) -> &[Range<u64>] {
        &self.instances[id.0].ranges
    }

    /// The function whose code holds it, which is itself unless it was inlined.
    pub fn host(&self, InstanceId(mut index): InstanceId) -> InstanceId {
        while self.instances[index].inlined_into != 0 {
            index -= self.instances[index].inlined_into;
        }
        InstanceId(index)
    }

    /// A function, and all that was inlined into it.
    pub(super) fn family(&self, host: InstanceId) -> impl Iterator<Item = InstanceId> + use<> {
        let inlined =
            self.instances[host.0 + 1..].iter().take_while(|instance| instance.inlined_into != 0);
        (host.0..=host.0 + inlined.count()).map(InstanceId)
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = InstanceId> {
        (0..self.instances.len()).map(InstanceId).filter(|id| !self.is_inlined(*id))
    }

    pub fn function_at(&self, address: u64) -> Option<InstanceId> {
        let extents = self.extents.get_or_init(|| self.sorted_extents());
        let begun = &extents[..extents.partition_point(|extent| extent.range.start <= address)];
        let near = begun.iter().rev().take_while(|extent| extent.reach > address);
        near.filter(|extent| extent.range.contains(&address)).map(|extent| extent.host).min()
    }

    fn sorted_extents(&self) -> Vec<Extent> {
        let of_host = |host| self.ranges(host).iter().map(move |range| (range.clone(), host));
        let mut ranges: Vec<_> = self.hosts().flat_map(of_host).collect();
        ranges.sort_unstable_by_key(|(range, _)| range.start);
        let mut reach = 0;
        let extent = |(range, host): (Range<u64>, InstanceId)| {
            reach = range.end.max(reach);
            Extent { range, host, reach }
        };
        ranges.into_iter().map(extent).collect()
    }

    /// Whether this is no call, but the rest of a function that gcc split off and inlined again.
    /// gcc gives that the function's own declaration as the place of the call.
    pub fn is_continuation(&self, id: InstanceId) -> bool {
        self.entry_of(id).is_some_and(|entry| {
            let same = |call, declared| {
                entry.number(call).is_some_and(|number| Some(number) == entry.number(declared))
            };
            same(gimli::DW_AT_call_line, gimli::DW_AT_decl_line)
                && same(gimli::DW_AT_call_column, gimli::DW_AT_decl_column)
        })
    }
}

fn scan(units: &Units, unit: usize, found: &mut (Vec<Instance>, Vec<EntryId>)) -> Option<()> {
    let (instances, globals) = found;
    let mut entries = units.all[unit].get().unit.entries_raw(None).ok()?;
    // The functions around the cursor: their depth, and their instance if they have code.
    let mut around: Vec<(isize, Option<usize>)> = Vec::new();
    while !entries.is_empty() {
        let (id, depth) = (EntryId(unit, entries.next_offset()), entries.next_depth());
        let Some(abbreviation) = entries.read_abbreviation().ok()? else { continue };
        entries.skip_attributes(abbreviation.attributes()).ok()?;
        around.truncate(around.partition_point(|(outer, _)| *outer < depth));
        let has = |name| abbreviation.attributes().iter().any(|attribute| attribute.name() == name);
        let parent = match abbreviation.tag() {
            gimli::DW_TAG_subprogram => None,
            gimli::DW_TAG_inlined_subroutine => match around.iter().rev().find_map(|outer| outer.1)
            {
                None => continue,
                parent => parent,
            },
            gimli::DW_TAG_variable
                if around.is_empty()
                    && (has(gimli::DW_AT_location) || has(gimli::DW_AT_const_value)) =>
            {
                globals.push(id);
                continue;
            }
            _ => continue,
        };
        let has_code = has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges);
        let inlined_into = parent.map_or(0, |parent| instances.len() - parent);
        let instance = has_code.then(|| instance(&units.entry(id)?, inlined_into)).flatten();
        around.push((depth, instance.is_some().then_some(instances.len())));
        instances.extend(instance);
    }
    Some(())
}

fn instance(entry: &Entry, inlined_into: usize) -> Option<Instance> {
    let ranges = entry.ranges();
    let address =
        |name| entry.unit().attr_address(entry.own(name)?).ok()?.filter(|address| *address > 1);
    let start = address(gimli::DW_AT_entry_pc)
        .or_else(|| address(gimli::DW_AT_low_pc))
        .or(ranges.first().map(|range| range.start))?;
    let start_view = entry.own(gimli::DW_AT_GNU_entry_view).as_ref().and_then(Value::udata_value);
    let origin = entry.own(gimli::DW_AT_abstract_origin);
    let origin = origin
        .and_then(|reference| entry.units.target(entry.unit, &reference))
        .unwrap_or(entry.id());
    let start_view = start_view.unwrap_or(0);
    Some(Instance { id: entry.id(), origin, inlined_into, ranges, start, start_view })
}
