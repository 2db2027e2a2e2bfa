//! Values of registers and memory while instructions are followed and not run.

const MAX_STORES: usize = 32;

/// A value, in terms of a register at the start of the search and an offset.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value {
    Sum(u16, i64),
    LoadedFrom(u16, i64),
    Constant(i64),
    Unknown,
}

impl Value {
    pub fn plus(self, more: i64) -> Self {
        match self {
            Self::Sum(base, offset) => Self::Sum(base, offset.wrapping_add(more)),
            _ => Self::Unknown,
        }
    }
}

/// Addresses, and what was written there.
#[derive(Clone, Default)]
pub(super) struct Memory(Vec<(Value, Value)>);

impl Memory {
    pub fn load(&self, address: Value) -> Value {
        let Value::Sum(base, offset) = address else { return Value::Unknown };
        match self.0.iter().rfind(|(at, _)| *at == address) {
            Some((_, value)) => *value,
            None if self.0.len() < MAX_STORES => Value::LoadedFrom(base, offset),
            None => Value::Unknown,
        }
    }

    pub fn store(&mut self, address: Value, value: Value) {
        self.0.retain(|(at, _)| *at != address);
        if self.0.len() < MAX_STORES {
            self.0.push((address, value));
        }
    }

    /// Where `value` was stored.
    pub fn address_of(&self, value: Value) -> Option<Value> {
        self.0.iter().find(|(_, stored)| *stored == value).map(|(at, _)| *at)
    }
}
