//! DWARF expressions in unwind tables, evaluated in bounded time and without allocating.

use gimli::{
    Encoding, EndianSlice, Evaluation, EvaluationResult, EvaluationStorage, Format, Location,
    NativeEndian, Piece, Reader, Value,
};

use super::Cut;
use super::frame::Frame;
use crate::arch::Architecture;

/// Real expressions take a dozen steps.
const MAX_STEPS: u32 = 128;

struct Fixed;

impl<R: Reader> EvaluationStorage<R> for Fixed {
    type Stack = [Value; 16];
    type ExpressionStack = [(R, R); 0];
    type Result = [Piece<R>; 1];
}

/// The value of `bytes` in `frame`. A register's rule starts with the `cfa` on the stack.
pub(super) fn evaluate<A: Architecture>(
    bytes: &[u8],
    cfa: Option<u64>,
    frame: &Frame<A>,
) -> Result<u64, Cut> {
    let encoding = Encoding { address_size: A::WORD as u8, format: Format::Dwarf32, version: 4 };
    let mut evaluation =
        Evaluation::<_, Fixed>::new_in(EndianSlice::new(bytes, NativeEndian), encoding);
    evaluation.set_max_iterations(MAX_STEPS);
    if let Some(cfa) = cfa {
        evaluation.set_initial_value(cfa);
    }
    let mut state = evaluation.evaluate();
    loop {
        state = match state.map_err(|_| Cut::BadTables)? {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresRegister { register, .. } => {
                evaluation.resume_with_register(Value::Generic(frame.get(register.0)?))
            }
            EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. } => {
                let value = frame.stack.read(address)? & (u64::MAX >> (64 - 8 * size));
                evaluation.resume_with_memory(Value::Generic(value))
            }
            _ => return Err(Cut::BadTables),
        };
    }
    match evaluation.as_result() {
        [Piece { location: Location::Address { address }, .. }] => Ok(*address),
        _ => Err(Cut::BadTables),
    }
}
