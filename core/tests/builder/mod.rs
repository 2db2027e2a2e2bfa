//! Builds recordings byte by byte, in either byte order, without selfprof's own writer.

#![allow(dead_code, reason = "each test crate uses a part")]

pub const IP: u64 = 1;
pub const TID: u64 = 1 << 1;
pub const TIME: u64 = 1 << 2;
pub const READ: u64 = 1 << 4;
pub const CALLCHAIN: u64 = 1 << 5;
pub const CPU: u64 = 1 << 7;
pub const PERIOD: u64 = 1 << 8;
pub const RAW: u64 = 1 << 10;
pub const BRANCHES: u64 = 1 << 11;
pub const IDENTIFIER: u64 = 1 << 16;
pub const USUAL: u64 = IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN;

pub const KERNEL: u64 = -128_i64 as u64;
pub const USER: u64 = -512_i64 as u64;
pub const DEFERRED: u64 = -640_i64 as u64;

/// Integers in one byte order.
#[derive(Clone, Default)]
pub struct Bytes {
    pub big: bool,
    pub bytes: Vec<u8>,
}

impl Bytes {
    pub fn int(mut self, value: u64, size: usize) -> Self {
        let mut bytes = value.to_le_bytes()[..size].to_vec();
        if self.big {
            bytes.reverse();
        }
        self.bytes.extend(bytes);
        self
    }

    pub fn words(self, words: &[u64]) -> Self {
        words.iter().fold(self, |bytes, word| bytes.int(*word, 8))
    }

    pub fn halves(self, halves: &[u64]) -> Self {
        halves.iter().fold(self, |bytes, half| bytes.int(*half, 4))
    }

    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend(bytes);
        self
    }

    /// With a NUL, and padded to 8.
    pub fn text(self, text: &[u8]) -> Self {
        self.raw(text).raw(&[0; 8][text.len() % 8..])
    }

    /// The same after its length.
    pub fn string(self, text: &str) -> Self {
        self.int((text.len() as u64 / 8 + 1) * 8, 4).text(text.as_bytes())
    }

    /// A C bit field, from its members' values and widths.
    pub fn bit_field(self, members: &[(u64, u32)]) -> Self {
        let (mut word, mut used) = (0, 0);
        for (value, width) in members {
            word |= value << if self.big { 64 - used - width } else { used };
            used += width;
        }
        self.int(word, 8)
    }
}

/// An event, whose id is 100 plus its index.
#[derive(Clone, Default)]
pub struct Event {
    pub name: &'static str,
    pub kind: u64,
    pub config: u64,
    pub fields: u64,
    pub read_format: u64,
    pub precision: u64,
    pub branch_options: u64,
}

impl Event {
    pub fn clock() -> Self {
        Self { name: "cpu-clock", kind: 1, fields: USUAL, ..Self::default() }
    }
}

#[derive(Clone, Default)]
pub struct Sample<'a> {
    pub event: usize,
    pub tid: u64,
    pub time: u64,
    pub cpu: u64,
    pub in_kernel: bool,
    pub ip: u64,
    pub period: u64,
    pub reading: &'a [u64],
    pub chain: &'a [u64],
    /// Its length must be 4 more than a multiple of 8.
    pub raw: &'a [u8],
    /// From, to, whether it was mispredicted, and cycles.
    pub branches: &'a [(u64, u64, bool, u64)],
}

/// Every thread is a process of its own.
#[derive(Clone)]
pub struct Builder {
    pub big: bool,
    pub attr_size: usize,
    pub events: Vec<Event>,
    pub features: Vec<(u64, Vec<u8>)>,
    pub data: Vec<u8>,
}

impl Builder {
    pub fn new(events: &[Event]) -> Self {
        Self {
            big: false,
            attr_size: 128,
            events: events.into(),
            features: Vec::new(),
            data: Vec::new(),
        }
    }

    pub fn bytes(&self) -> Bytes {
        Bytes { big: self.big, bytes: Vec::new() }
    }

    pub fn record(&mut self, kind: u64, misc: u64, body: Bytes) -> &mut Self {
        let header = self.bytes().int(kind, 4).int(misc, 2).int(8 + body.bytes.len() as u64, 2);
        self.data.extend(header.raw(&body.bytes).bytes);
        self
    }

    /// A record of the kernel's other than a sample, with the first event's trailer.
    pub fn sideband(
        &mut self,
        kind: u64,
        misc: u64,
        tid: u64,
        time: u64,
        body: Bytes,
    ) -> &mut Self {
        let trailer = [(TID, tid << 32 | tid), (TIME, time), (CPU, 0), (IDENTIFIER, 100)];
        let present = trailer.iter().filter(|(field, _)| self.events[0].fields & field != 0);
        let body = present.fold(body, |body, (_, word)| body.int(*word, 8));
        self.record(kind, misc, body)
    }

    pub fn comm(&mut self, tid: u64, time: u64, name: impl AsRef<[u8]>) -> &mut Self {
        self.sideband(3, 0, tid, time, self.bytes().halves(&[tid, tid]).text(name.as_ref()))
    }

    /// Maps 4 kB; at the top of the address space, for the kernel.
    pub fn mmap(&mut self, tid: u64, time: u64, start: u64, path: &str) -> &mut Self {
        let body =
            self.bytes().halves(&[tid, tid]).words(&[start, 0x1000, 0]).text(path.as_bytes());
        self.sideband(1, if start >> 63 == 1 { 1 } else { 2 }, tid, time, body)
    }

    pub fn fork(&mut self, tid: u64, parent: u64, time: u64) -> &mut Self {
        self.sideband(
            7,
            0,
            parent,
            time,
            self.bytes().halves(&[tid, parent, tid, parent]).words(&[time]),
        )
    }

    pub fn round(&mut self) -> &mut Self {
        self.record(68, 0, self.bytes())
    }

    /// A user sample of the first event, whose period is 10.
    pub fn stack(&mut self, tid: u64, time: u64, frames: &[u64]) -> &mut Self {
        let chain = &[&[USER], frames].concat();
        self.sample(Sample { tid, time, ip: frames[0], period: 10, chain, ..Sample::default() })
    }

    pub fn sample(&mut self, sample: Sample) -> &mut Self {
        let new = || self.bytes();
        let branch = |bytes: Bytes, &(from, to, missed, cycles): &(u64, u64, bool, u64)| {
            let flags = [(missed.into(), 1), ((!missed).into(), 1), (0, 2), (cycles, 16)];
            bytes.words(&[from, to]).bit_field(&flags)
        };
        let fields = [
            (IDENTIFIER, new().words(&[100 + sample.event as u64])),
            (IP, new().words(&[sample.ip])),
            (TID, new().halves(&[sample.tid, sample.tid])),
            (TIME, new().words(&[sample.time])),
            (CPU, new().halves(&[sample.cpu, 0])),
            (PERIOD, new().words(&[sample.period])),
            (READ, new().words(sample.reading)),
            (CALLCHAIN, new().words(&[sample.chain.len() as u64]).words(sample.chain)),
            (RAW, new().halves(&[sample.raw.len() as u64]).raw(sample.raw)),
            (
                BRANCHES,
                sample.branches.iter().fold(new().words(&[sample.branches.len() as u64]), branch),
            ),
        ];
        let present =
            fields.iter().filter(|(field, _)| self.events[sample.event].fields & field != 0);
        let body = present.fold(new(), |body, (_, field)| body.raw(&field.bytes));
        self.record(9, if sample.in_kernel { 1 } else { 2 }, body)
    }

    /// Replaces the records by compressed ones of type 81 or 83, which hold `piece` bytes each.
    pub fn compress(&mut self, kind: u64, piece: usize) -> &mut Self {
        let compressed = zstd::encode_all(&std::mem::take(&mut self.data)[..], 1).unwrap();
        for piece in compressed.chunks(piece) {
            let body = match kind {
                81 => self.bytes().raw(piece),
                _ => self.bytes().words(&[piece.len() as u64]).text(piece),
            };
            self.record(kind, 0, body);
        }
        self
    }

    fn attr(&self, event: &Event) -> Vec<u8> {
        let sample_id_all = [(0, 15), (event.precision, 2), (0, 1), (1, 1)];
        let attr = self.bytes().halves(&[event.kind, self.attr_size as u64]);
        let attr = attr
            .words(&[event.config, 1, event.fields, event.read_format])
            .bit_field(&sample_id_all);
        let mut bytes = attr.words(&[0, 0, 0, event.branch_options]).bytes;
        bytes.resize(self.attr_size, 0);
        bytes
    }

    /// The host's name, the events' names, and then the added features.
    fn all_features(&self) -> Vec<(u64, Vec<u8>)> {
        let mut names = self.bytes().halves(&[self.events.len() as u64, self.attr_size as u64]);
        for (id, event) in (100..).zip(&self.events) {
            names = names.raw(&self.attr(event)).halves(&[1]).string(event.name).words(&[id]);
        }
        let mut all = vec![(3, self.bytes().string("elsewhere").bytes), (12, names.bytes)];
        all.extend(self.features.clone());
        all.sort();
        all
    }

    fn magic(&self) -> Bytes {
        self.bytes().words(&[u64::from_le_bytes(*b"PERFILE2")])
    }

    /// Where the records start in [`Self::file`].
    pub fn data_offset(&self) -> usize {
        104 + self.events.len() * (8 + self.attr_size + 16)
    }

    pub fn file(&self) -> Vec<u8> {
        let (count, entry) = (self.events.len() as u64, self.attr_size as u64 + 16);
        let features = self.all_features();
        let mut bits = [0; 4];
        features.iter().for_each(|(bit, _)| bits[*bit as usize / 64] |= 1 << (bit % 64));
        let sections =
            [104 + 8 * count, count * entry, self.data_offset() as u64, self.data.len() as u64];
        let mut file =
            self.magic().words(&[104, entry]).words(&sections).words(&[0, 0]).words(&bits);
        file = file.words(&Vec::from_iter(100..100 + count));
        for (index, event) in (0..).zip(&self.events) {
            file = file.raw(&self.attr(event)).words(&[104 + 8 * index, 8]);
        }
        file = file.raw(&self.data);
        let mut offset = file.bytes.len() + 16 * features.len();
        for (_, section) in &features {
            file = file.words(&[offset as u64, section.len() as u64]);
            offset += section.len();
        }
        features.iter().fold(file, |file, (_, section)| file.raw(section)).bytes
    }

    pub fn pipe(&self) -> Vec<u8> {
        let mut head = Self { data: self.magic().words(&[16]).bytes, ..self.clone() };
        for (id, event) in (100..).zip(&self.events) {
            head.record(64, 0, self.bytes().raw(&self.attr(event)).words(&[id]));
        }
        for (feature, section) in self.all_features() {
            head.record(80, 0, self.bytes().words(&[feature]).raw(&section));
        }
        [head.data, self.data.clone()].concat()
    }
}
