//! The machine code of one module, a function at a time.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use hashbrown::HashMap;

use super::flow::Graph;
use super::slots::{self, Slot};
use crate::address::ElfAddress;
use crate::arch::instructions::{Decoded, Decoder, Syntax};
use crate::symbol::Names;

const MAX_FUNCTION_BYTES: u64 = 2 << 20;

pub(super) struct Code {
    pub names: Arc<Names>,
    decoder: Option<Decoder>,
    slots: HashMap<u64, Slot>,
    graphs: RefCell<HashMap<u64, Rc<Graph>>>,
}

impl Code {
    pub fn new(names: Arc<Names>) -> Self {
        let decoder = Decoder::for_machine(names.binary().machine());
        Self { decoder, slots: slots::read(names.binary()), names, graphs: RefCell::default() }
    }

    /// The addresses of the function around `address`, even if it has lost its name.
    pub fn extent(&self, address: u64) -> Option<Range<u64>> {
        let symbol = self.names.function_at(ElfAddress(address));
        let named = symbol.map(|symbol| symbol.start.0..symbol.start.0.saturating_add(symbol.size));
        named
            .filter(|range| range.contains(&address))
            .or_else(|| self.names.extent_at(ElfAddress(address)))
    }

    /// The function around `address`, or why it cannot be read.
    pub fn graph(&self, address: u64) -> Result<Rc<Graph>, &'static str> {
        let decoder = self.decoder.ok_or("selfprof has a decoder only for x86 and 64-bit Arm")?;
        let extent = self.extent(address).ok_or("nothing tells where the function begins")?;
        if let Some(known) = self.graphs.borrow().get(&extent.start) {
            return Ok(known.clone());
        }
        let size = extent.end - extent.start;
        if size > MAX_FUNCTION_BYTES {
            return Err("the function is larger than 2 MiB");
        }
        let bytes = self.names.binary().bytes_at(ElfAddress(extent.start));
        let bytes =
            bytes.and_then(|bytes| bytes.get(..size as usize)).ok_or("its file lacks the code")?;
        let mut instructions = decoder.decode(bytes, extent.start);
        for instruction in &mut instructions {
            if let Some(Slot::Address(target)) = self.slot_of(instruction) {
                instruction.target = Some(*target).filter(|target| *target != 0);
            }
        }
        let graph = Rc::new(Graph::new(instructions));
        self.graphs.borrow_mut().insert(extent.start, graph.clone());
        Ok(graph)
    }

    /// The assembly of each instruction, with the names of other functions that it leads to.
    pub fn texts(&self, graph: &Graph, syntax: Syntax) -> Vec<String> {
        let Some(decoder) = self.decoder else { return Vec::new() };
        let mut printer = decoder.printer(syntax);
        let texts = graph.instructions.iter().map(|instruction| {
            let bytes = self.names.binary().bytes_at(ElfAddress(instruction.address));
            let text = printer(bytes.unwrap_or_default(), instruction.address);
            let is_local = instruction.jumps()
                && instruction.target.is_some_and(|target| graph.holding(target).is_some());
            match self.target_name(instruction).filter(|_| !is_local) {
                Some(name) => format!("{text} <{name}>"),
                None => text,
            }
        });
        texts.collect()
    }

    fn slot_of(&self, instruction: &Decoded) -> Option<&Slot> {
        self.slots.get(&instruction.slot?)
    }

    fn target_name(&self, instruction: &Decoded) -> Option<String> {
        if let Some(Slot::Import(name)) = self.slot_of(instruction) {
            return Some(name.clone());
        }
        let target = instruction.target?;
        let symbol = self.names.function_at(ElfAddress(target))?;
        Some(match target.wrapping_sub(symbol.start.0) {
            0 => symbol.name.to_string(),
            offset => format!("{}+{offset:#x}", symbol.name),
        })
    }
}
