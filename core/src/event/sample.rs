//! Samples, with every field that the kernel can put in one.

use super::{
    Attr, BranchStack, ByteOrder, CpuMode, Cursor, Malformed, Origin, RawRecord, ReadFormat,
    SampleType, Words, misc,
};

/// Entries of a call chain that say whose frames follow.
pub mod context {
    /// The hypervisor's.
    pub const HYPERVISOR: u64 = -32_i64 as u64;
    /// The kernel's.
    pub const KERNEL: u64 = -128_i64 as u64;
    /// The process's.
    pub const USER: u64 = -512_i64 as u64;
    /// A cookie follows; the process's frames come in a later record that carries it.
    pub const USER_DEFERRED: u64 = -640_i64 as u64;
    /// Every entry from here up is a marker and no address.
    pub const FIRST_MARKER: u64 = -4095_i64 as u64;
}

/// Sampled registers, numbered as in the architecture's `perf_regs.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers<'a> {
    /// 1 for a 32-bit process, 2 for a 64-bit one.
    pub abi: u64,
    /// Which registers `values` holds.
    pub mask: u64,
    /// Their values, lowest number first.
    pub values: Words<'a>,
}

impl Registers<'_> {
    /// The value of register `number`, if it was sampled.
    #[inline]
    pub fn get(&self, number: u32) -> Option<u64> {
        let bit = 1_u64.checked_shl(number).filter(|bit| self.mask & bit != 0)?;
        self.values.get((self.mask & (bit - 1)).count_ones() as usize)
    }
}

/// One counter of a sample's reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterValue {
    /// The instance that was read.
    pub id: u64,
    /// Its count so far.
    pub value: u64,
}

/// A sample. Fields that its event does not record are zero or empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample<'a> {
    /// Where and when it was taken.
    pub origin: Origin,
    /// Whose code ran.
    pub mode: CpuMode,
    /// Whether the hardware vouches for `ip`.
    pub exact: bool,
    /// The instruction's address.
    pub ip: u64,
    /// The data address.
    pub address: u64,
    /// How many events it stands for.
    pub period: u64,
    /// Counter values as recorded; see [`Sample::counters`].
    pub reading: Words<'a>,
    /// Addresses, innermost first, among [`context`] markers.
    pub chain: Words<'a>,
    /// A tracepoint's fields.
    pub raw: &'a [u8],
    /// The last branches, newest first.
    pub branches: BranchStack<'a>,
    /// The registers when the thread was last in user code.
    pub user_registers: Option<Registers<'a>>,
    /// The part of the user stack that could be copied, from the stack pointer up.
    pub stack: &'a [u8],
    /// A cost; with `WEIGHT_STRUCT`, three packed into one word.
    pub weight: u64,
    /// Where in the memory hierarchy the data was.
    pub data_source: u64,
    /// Why a memory transaction aborted.
    pub transaction: u64,
    /// The registers at the interrupt.
    pub interrupt_registers: Option<Registers<'a>>,
    /// The physical data address.
    pub physical_address: u64,
    /// The cgroup's id.
    pub cgroup: u64,
    /// The size of the data's page.
    pub data_page_size: u64,
    /// The size of the code's page.
    pub code_page_size: u64,
    /// A piece of a hardware trace.
    pub aux: &'a [u8],
}

impl<'a> Sample<'a> {
    /// Decodes a `SAMPLE` record of an event with `attr`.
    pub fn parse(record: RawRecord<'a>, attr: &Attr, order: ByteOrder) -> Result<Self, Malformed> {
        let mut sample = Self::default();
        sample.refill(record, attr, order).map(|()| sample)
    }

    /// The same in place, which spares moving so large a value. Fields that `attr` lacks are left
    /// alone, so this must be a default sample or one of the same event.
    #[inline(always)]
    pub(super) fn refill(
        &mut self,
        record: RawRecord<'a>,
        attr: &Attr,
        order: ByteOrder,
    ) -> Result<(), Malformed> {
        use SampleType as T;
        let has = |field| attr.sample_type.intersects(field);
        let word_if = |field, cursor: &mut Cursor| if has(field) { cursor.u64() } else { Ok(0) };
        let cursor = &mut Cursor::new(record.body, order);
        self.mode = CpuMode::from_misc(record.misc);
        self.exact = record.misc & misc::EXACT_IP != 0;
        self.period = attr.sample_period;
        self.origin.id = word_if(T::IDENTIFIER, cursor)?;
        self.ip = word_if(T::IP, cursor)?;
        if has(T::TID) {
            (self.origin.pid, self.origin.tid) = (cursor.i32()?, cursor.i32()?);
        }
        self.origin.time = word_if(T::TIME, cursor)?;
        self.address = word_if(T::ADDR, cursor)?;
        self.origin.parse_ids_and_cpu(attr.sample_type, cursor)?;
        if has(T::PERIOD) {
            self.period = cursor.u64()?;
        }
        if has(T::READ) {
            let mut ahead = *cursor;
            let group = attr.read_format.contains(ReadFormat::GROUP);
            let counters = if group { ahead.u64()? } else { 1 };
            let (times, each) = reading_layout(attr.read_format);
            let values = counters.saturating_mul(each as u64);
            self.reading = cursor.words(values.saturating_add(times as u64 + u64::from(group)))?;
        }
        if has(T::CALLCHAIN) {
            let count = cursor.u64()?;
            self.chain = cursor.words(count)?;
        }
        if attr.sample_type.bits() & !T::IDENTIFIER.bits() >= T::RAW.bits() {
            self.parse_after_chain(attr, *cursor)?;
        }
        Ok(())
    }

    fn parse_after_chain(&mut self, attr: &Attr, mut rest: Cursor<'a>) -> Result<(), Malformed> {
        use SampleType as T;
        let cursor = &mut rest;
        let has = |field| attr.sample_type.intersects(field);
        let word_if = |field, cursor: &mut Cursor| if has(field) { cursor.u64() } else { Ok(0) };
        if has(T::RAW) {
            let length = cursor.u32()?;
            self.raw = cursor.take(length.into())?;
        }
        if has(T::BRANCH_STACK) {
            self.branches = BranchStack::parse(cursor, attr.branch_sample_type)?;
        }
        if has(T::REGS_USER) {
            self.user_registers = parse_registers(cursor, attr.sample_regs_user)?;
        }
        let room = word_if(T::STACK_USER, cursor)?;
        self.stack = &[];
        if room != 0 {
            let copy = cursor.take(room)?;
            self.stack = Cursor::new(copy, cursor.order)
                .take(cursor.u64()?)
                .map_err(|_| Malformed("its stack copy claims more bytes than it has room for"))?;
        }
        self.weight = word_if(T::WEIGHT | T::WEIGHT_STRUCT, cursor)?;
        self.data_source = word_if(T::DATA_SRC, cursor)?;
        self.transaction = word_if(T::TRANSACTION, cursor)?;
        if has(T::REGS_INTR) {
            self.interrupt_registers = parse_registers(cursor, attr.sample_regs_intr)?;
        }
        self.physical_address = word_if(T::PHYS_ADDR, cursor)?;
        self.cgroup = word_if(T::CGROUP, cursor)?;
        self.data_page_size = word_if(T::DATA_PAGE_SIZE, cursor)?;
        self.code_page_size = word_if(T::CODE_PAGE_SIZE, cursor)?;
        let length = word_if(T::AUX, cursor)?;
        self.aux = cursor.take(length)?;
        Ok(())
    }

    /// The counters that were read with it; none unless `format` gives their ids.
    pub fn counters(&self, format: ReadFormat) -> impl Iterator<Item = CounterValue> + use<'a> {
        let (times, each) = reading_layout(format);
        let (first_value, to_id) =
            if format.contains(ReadFormat::GROUP) { (1 + times, 1) } else { (0, 1 + times) };
        let words = if format.contains(ReadFormat::ID) { self.reading } else { Words::default() };
        (first_value..).step_by(each).map_while(move |at| {
            let counter = CounterValue { value: words.get(at)?, id: words.get(at + to_id)? };
            (at == first_value || format.contains(ReadFormat::GROUP)).then_some(counter)
        })
    }
}

impl Origin {
    /// These three fields stand together, both in samples and at the end of other records.
    #[inline(always)]
    pub(super) fn parse_ids_and_cpu(
        &mut self,
        fields: SampleType,
        cursor: &mut Cursor,
    ) -> Result<(), Malformed> {
        if fields.contains(SampleType::ID) {
            self.id = cursor.u64()?;
        }
        if fields.contains(SampleType::STREAM_ID) {
            self.stream_id = cursor.u64()?;
        }
        if fields.contains(SampleType::CPU) {
            self.cpu = Some(cursor.u32()?);
            cursor.take(4)?;
        }
        Ok(())
    }
}

/// The words that a reading spends on times, and on each counter.
fn reading_layout(format: ReadFormat) -> (usize, usize) {
    let count = |fields| format.intersection(fields).bits().count_ones() as usize;
    (
        count(ReadFormat::TIME_ENABLED | ReadFormat::TIME_RUNNING),
        1 + count(ReadFormat::ID | ReadFormat::LOST),
    )
}

fn parse_registers<'a>(
    cursor: &mut Cursor<'a>,
    mask: u64,
) -> Result<Option<Registers<'a>>, Malformed> {
    match cursor.u64()? {
        0 => Ok(None),
        abi => Ok(Some(Registers { abi, mask, values: cursor.words(mask.count_ones().into())? })),
    }
}
