//! Where a frame begins, for those who look for its variables.

use super::rule::Formula;
use super::tables::Tables;
use crate::address::ElfAddress;
use crate::arch::Host;
use crate::binary::Binary;

/// The canonical frame addresses of one binary.
pub(crate) struct FrameAddresses(Tables<Host>);

impl FrameAddresses {
    pub fn of(binary: &Binary) -> Self {
        Self(Tables::new(binary.section(".eh_frame_hdr").map(|(address, _)| address)))
    }

    /// The register and the offset whose sum it is at `address`, if it has that form.
    pub fn at(&self, binary: &Binary, ElfAddress(address): ElfAddress) -> Option<(u16, i64)> {
        let function = self.0.function_at(binary, address)?;
        match function.row(address, &mut gimli::UnwindContext::new())?.cfa {
            Formula::FromRegister(register, offset) => Some((register, offset)),
            _ => None,
        }
    }
}
