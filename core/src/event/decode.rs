//! Finding a record's event, and decoding it by that event's layout.

use hashbrown::HashMap;

use super::{
    Attr, AttrFlags, BuildId, ByteOrder, Comm, CpuMode, Cursor, Event, Inode, Malformed, Mmap,
    Origin, RawRecord, Record, RecordKind, Sample, SampleType, Switch, Task, Words, misc,
};

const TRAILER_FIELDS: SampleType = SampleType::TID
    .union(SampleType::TIME)
    .union(SampleType::ID)
    .union(SampleType::STREAM_ID)
    .union(SampleType::CPU)
    .union(SampleType::IDENTIFIER);

/// Where the id and the time stand among a record's words. Records other than samples count
/// from their end.
#[derive(Clone, Copy, Debug, Default)]
struct Places {
    sample_id: Option<usize>,
    sample_pid: Option<usize>,
    sample_time: Option<usize>,
    trailer_id: Option<usize>,
    trailer_time: Option<usize>,
    trailer_words: usize,
}

impl Places {
    fn of(attr: &Attr) -> Self {
        use SampleType as T;
        let count = |fields: T| (attr.sample_type & fields).bits().count_ones() as usize;
        let place = |field: T, beside: T| attr.sample_type.contains(field).then(|| count(beside));
        let identifier = place(T::IDENTIFIER, T::empty());
        let mut places = Self {
            sample_id: identifier.or(place(T::ID, T::IP | T::TID | T::TIME | T::ADDR)),
            sample_pid: place(T::TID, T::IDENTIFIER | T::IP),
            sample_time: place(T::TIME, T::IDENTIFIER | T::IP | T::TID),
            ..Self::default()
        };
        if attr.flags.contains(AttrFlags::SAMPLE_ID_ALL) {
            places.trailer_id = identifier.or(place(T::ID, T::STREAM_ID | T::CPU));
            places.trailer_time = place(T::TIME, T::ID | T::STREAM_ID | T::CPU | T::IDENTIFIER);
            places.trailer_words = count(TRAILER_FIELDS);
        }
        places
    }
}

/// Decodes the records of a set of events.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    order: ByteOrder,
    layouts: Vec<(Attr, Places)>,
    by_id: HashMap<u64, usize>,
}

impl Decoder {
    /// A decoder for records of `events`, made on a machine of byte order `order`.
    pub fn new(events: &[Event], order: ByteOrder) -> Self {
        let mut decoder = Self { order, ..Self::default() };
        events.iter().for_each(|event| decoder.add_event(event));
        decoder
    }

    /// Adds an event, which gets the next index.
    pub fn add_event(&mut self, event: &Event) {
        self.by_id.extend(event.ids.iter().map(|id| (*id, self.layouts.len())));
        self.layouts.push((event.attr, Places::of(&event.attr)));
    }

    /// The byte order of the records.
    pub fn order(&self) -> ByteOrder {
        self.order
    }

    /// The index of the event that has the instance `id`.
    #[inline]
    pub fn event_with_id(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// The index of the event that a record of the kernel's belongs to.
    #[inline]
    pub fn event_of(&self, record: RawRecord) -> Result<usize, Malformed> {
        let first = match &self.layouts[..] {
            [] => return Err(Malformed("it comes before any event is described")),
            [_] => return Ok(0),
            [(_, first), ..] => first,
        };
        // Recorders put the id of all their events in one place. Records that they make up have id 0.
        match self.word(record, first.sample_id, first.trailer_id) {
            None | Some(0) => Ok(0),
            Some(id) => match self.event_with_id(id) {
                Some(event) => Ok(event),
                None if record.kind != RecordKind::SAMPLE => Ok(0),
                None => Err(Malformed("its id belongs to no event of the recording")),
            },
        }
    }

    /// The time of a record of `event`, without decoding the rest.
    #[inline]
    pub fn time_of(&self, record: RawRecord, event: usize) -> Option<u64> {
        let (_, places) = self.layouts.get(event)?;
        self.word(record, places.sample_time, places.trailer_time)
    }

    /// The process of a sample of `event`, without decoding the rest.
    #[inline]
    pub(crate) fn pid_of(&self, sample: RawRecord, event: usize) -> Option<i32> {
        let word = self.layouts.get(event)?.1.sample_pid?;
        Cursor::new(sample.body.get(8 * word..)?, self.order).i32().ok()
    }

    #[inline]
    fn word(&self, record: RawRecord, start: Option<usize>, end: Option<usize>) -> Option<u64> {
        let words = Words::new(record.body, self.order);
        match record.kind {
            RecordKind::SAMPLE => words.get(start?),
            _ => words.get(words.len().checked_sub(end? + 1)?),
        }
    }

    #[inline]
    fn layout(&self, event: usize) -> Result<&(Attr, Places), Malformed> {
        self.layouts.get(event).ok_or(Malformed("it belongs to no event of the recording"))
    }

    #[inline]
    pub(crate) fn attr(&self, event: usize) -> Option<&Attr> {
        self.layouts.get(event).map(|(attr, _)| attr)
    }

    pub(crate) fn attrs(&self) -> impl Iterator<Item = &Attr> {
        self.layouts.iter().map(|(attr, _)| attr)
    }

    /// See [`Sample::refill`].
    #[inline(always)]
    pub(crate) fn refill<'a>(
        &self,
        sample: &mut Sample<'a>,
        record: RawRecord<'a>,
        event: usize,
    ) -> Result<(), Malformed> {
        let (attr, _) = self.layout(event)?;
        // Each arm is compiled for its order, which spares a test of it for each field.
        match self.order {
            ByteOrder::Little => sample.refill(record, attr, ByteOrder::Little),
            ByteOrder::Big => sample.refill(record, attr, ByteOrder::Big),
        }
    }

    /// Decodes a `SAMPLE` record of `event`.
    #[inline]
    pub fn sample<'a>(&self, record: RawRecord<'a>, event: usize) -> Result<Sample<'a>, Malformed> {
        Sample::parse(record, &self.layout(event)?.0, self.order)
    }

    /// Decodes any record of `event`.
    pub fn decode<'a>(
        &self,
        record: RawRecord<'a>,
        event: usize,
    ) -> Result<(Origin, Record<'a>), Malformed> {
        if record.kind == RecordKind::SAMPLE {
            return self
                .sample(record, event)
                .map(|sample| (sample.origin, Record::Sample(sample)));
        }
        if !record.kind.is_from_kernel() {
            return Ok((Origin::default(), Record::Other));
        }
        let (attr, places) = self.layout(event)?;
        let mut trailer = Cursor::new(record.body, self.order);
        let body = trailer.take(record.body.len().wrapping_sub(8 * places.trailer_words) as u64)?;
        let fields = if places.trailer_words == 0 { SampleType::empty() } else { attr.sample_type };
        let origin = parse_trailer(fields, &mut trailer)?;
        Ok((origin, parse_body(record, &mut Cursor::new(body, self.order))?))
    }
}

fn parse_trailer(fields: SampleType, cursor: &mut Cursor) -> Result<Origin, Malformed> {
    let mut origin = Origin::default();
    if fields.contains(SampleType::TID) {
        (origin.pid, origin.tid) = (cursor.i32()?, cursor.i32()?);
    }
    if fields.contains(SampleType::TIME) {
        origin.time = cursor.u64()?;
    }
    origin.parse_ids_and_cpu(fields, cursor)?;
    if fields.contains(SampleType::IDENTIFIER) {
        origin.id = cursor.u64()?;
    }
    Ok(origin)
}

fn parse_body<'a>(record: RawRecord, cursor: &mut Cursor<'a>) -> Result<Record<'a>, Malformed> {
    let marked = |bit: u16| record.misc & bit != 0;
    Ok(match record.kind {
        RecordKind::MMAP | RecordKind::MMAP2 => Record::Mmap(parse_mmap(record, cursor)?),
        RecordKind::COMM => Record::Comm(Comm {
            pid: cursor.i32()?,
            tid: cursor.i32()?,
            name: cursor.c_string(),
            exec: marked(misc::EXEC),
        }),
        RecordKind::FORK | RecordKind::EXIT => {
            let task = Task {
                pid: cursor.i32()?,
                parent_pid: cursor.i32()?,
                tid: cursor.i32()?,
                parent_tid: cursor.i32()?,
                time: cursor.u64()?,
                preexisting: marked(misc::EXEC),
            };
            if record.kind == RecordKind::FORK { Record::Fork(task) } else { Record::Exit(task) }
        }
        RecordKind::SWITCH | RecordKind::SWITCH_CPU_WIDE => Record::Switch(Switch {
            out: marked(misc::SWITCH_OUT),
            preempted: marked(misc::SWITCH_PREEMPTED),
            other: match record.kind {
                RecordKind::SWITCH => None,
                _ => Some((cursor.i32()?, cursor.i32()?)),
            },
        }),
        RecordKind::LOST => Record::Lost { id: cursor.u64()?, count: cursor.u64()? },
        RecordKind::LOST_SAMPLES => Record::LostSamples(cursor.u64()?),
        RecordKind::THROTTLE => Record::Throttle(true),
        RecordKind::UNTHROTTLE => Record::Throttle(false),
        RecordKind::KSYMBOL => Record::KernelSymbol {
            address: cursor.u64()?,
            length: cursor.u32()?,
            removed: cursor.u16().and_then(|_kind| cursor.u16())? & 1 != 0,
            name: cursor.c_string(),
        },
        RecordKind::CALLCHAIN_DEFERRED => Record::DeferredChain {
            cookie: cursor.u64()?,
            chain: cursor.u64().and_then(|count| cursor.words(count))?,
        },
        _ => Record::Other,
    })
}

fn parse_mmap<'a>(record: RawRecord, cursor: &mut Cursor<'a>) -> Result<Mmap<'a>, Malformed> {
    let mut mmap = Mmap {
        mode: CpuMode::from_misc(record.misc),
        pid: cursor.i32()?,
        tid: cursor.i32()?,
        start: cursor.u64()?,
        length: cursor.u64()?,
        file_offset: cursor.u64()?,
        executable: record.misc & misc::MMAP_DATA == 0,
        ..Mmap::default()
    };
    if record.kind == RecordKind::MMAP2 {
        if record.misc & misc::MMAP_BUILD_ID != 0 {
            let field = cursor.take(24)?;
            let length = usize::from(field[0]).min(BuildId::MAX_LENGTH);
            mmap.build_id = BuildId::new(&field[4..4 + length]);
        } else {
            let inode = Inode {
                major: cursor.u32()?,
                minor: cursor.u32()?,
                number: cursor.u64()?,
                generation: cursor.u64()?,
            };
            mmap.inode = (inode.number != 0).then_some(inode);
        }
        let _protection_and_flags = cursor.take(8)?;
    }
    mmap.path = cursor.c_string();
    Ok(mmap)
}
