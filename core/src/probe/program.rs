//! A binary, as something to put probes in.

use std::path::PathBuf;
use std::sync::Arc;

use super::dwarf::{DebugInfo, Moment, Place};
use super::error::{Error, refuse};
use super::points::Spot;
use super::reading::Reading;
use super::site::{Call, Contents};
use super::spec::{Point, Position, Root};
use super::term::Term;
use super::{Passage, Probe, Site, Spec, kernel, names};
use crate::address::ElfAddress;
use crate::arch::probing;
use crate::binary::{Binary, ModuleKey};
use crate::symbol::Names;
use crate::unwind::FrameAddresses;

/// The kernel takes a few milliseconds to set each site, and longer to remove it.
const MAX_SITES: usize = 1024;

/// A program, a library or the kernel's image, ready to be searched.
pub struct Program {
    pub(super) binary: Arc<Binary>,
    pub(super) names: Names,
    pub(super) debug: DebugInfo,
    pub(super) is_kernel: bool,
    /// What messages call it.
    pub(super) label: String,
    file: PathBuf,
    frames: FrameAddresses,
}

impl Program {
    /// `binary`, whose probes are to be set in `file`.
    pub fn new(binary: Arc<Binary>, file: PathBuf) -> Result<Self, Error> {
        let _span = tracing::info_span!("record.probes").entered();
        let real =
            file.read_link().ok().filter(|_| file.starts_with("/proc")).unwrap_or(file.clone());
        let label = real.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if binary.machine() != probing::ELF_MACHINE || !binary.is_64() {
            refuse!("{label} is not {} code, and no other can be probed here", probing::NAME);
        }
        Ok(Self {
            names: Names::new(binary.clone()),
            debug: DebugInfo::read(binary.clone()),
            frames: FrameAddresses::of(&binary),
            is_kernel: false,
            binary,
            label,
            file,
        })
    }

    /// A `vmlinux`, whose probes are set in the running kernel.
    pub(super) fn kernel(image: Arc<Binary>) -> Result<Self, Error> {
        let file = image.path().into();
        Ok(Self { is_kernel: true, ..Self::new(image, file)? })
    }

    /// The module that its source files are sought for.
    pub fn key(&self) -> &ModuleKey {
        &self.binary.key
    }

    /// Finds a probe's addresses, and its values at each.
    pub fn resolve(&self, spec: &Spec) -> Result<Probe, Error> {
        let _span = tracing::info_span!("record.probes").entered();
        self.find(spec).map_err(|error| error.in_probe(&spec.text))
    }

    fn find(&self, spec: &Spec) -> Result<Probe, Error> {
        let polled = spec.is_timed.then(|| self.polled_body(&spec.point)).transpose()?.flatten();
        let mut found = self.spots(polled.as_ref().unwrap_or(&spec.point))?;
        let diverts_return = found.diverts_return;
        if found.spots.len() > MAX_SITES {
            refuse!(
                "it has {} copies, and the limit is {MAX_SITES}; probe a caller, or name one instance",
                found.spots.len()
            );
        }
        let arguments = self.expand(spec, &found.spots);
        let reads_variables = arguments.iter().any(|read| matches!(read.root, Root::Variable(_)));
        if diverts_return && !self.is_kernel && reads_variables {
            found.warnings.push(format!(
                "at such a return as `{}` many kernels, Linux 6.1 among them, read a global from a \
                 wrong address; probe the line after the call instead",
                spec.text
            ));
        }
        if !arguments.is_empty() {
            found.spots.iter_mut().for_each(|spot| self.pass_prologue(spot));
        }
        found.spots.retain(|spot| {
            let obstacle =
                probing::obstacle(&|at| self.binary.bytes_at(ElfAddress(at)), spot.address)
                    .filter(|_| !self.is_kernel);
            let place = self.place_name(spot.address);
            found.warnings.extend(obstacle.map(|obstacle| {
                format!("{place} is left out: the kernel cannot probe {obstacle}")
            }));
            obstacle.is_none()
        });
        if found.spots.is_empty() {
            let reason = found.warnings.pop().unwrap_or("no code reaches that place".into());
            refuse!("{reason}; choose another line or offset");
        }
        let mut sites = found
            .spots
            .iter()
            .map(|spot| self.site(spot, diverts_return))
            .collect::<Result<Vec<_>, _>>()?;
        for argument in &arguments {
            let read = |spot| self.read(argument, spot, diverts_return);
            let readings: Vec<_> = found.spots.iter().map(read).collect();
            // The instances of a generic function may differ in their variables and types.
            if let Some(Err(error)) =
                readings.first().filter(|_| readings.iter().all(Result::is_err))
            {
                return Err(error.clone());
            }
            for (site, reading) in sites.iter_mut().zip(readings) {
                site.contents
                    .readings
                    .push(reading.unwrap_or(Reading::Absent("not-in-this-instance".into())));
            }
        }
        let mut probe = Probe {
            name: self.event_name(spec, &found.spots),
            text: spec.text.clone(),
            file: (!self.is_kernel).then(|| self.file.clone()),
            values: arguments.into_iter().map(|argument| argument.name).collect(),
            sites,
            warnings: found.warnings,
            diverts_return,
        };
        probe.warn_of_absent_values();
        Ok(probe)
    }

    pub(super) fn need_debug_information(&self) -> Result<(), Error> {
        self.names
            .line_problem()
            .map_or(Ok(()), |problem| Err(Error(format!("{}: {problem}", self.label))))
    }

    pub(super) fn frame_at(&self, address: u64) -> Option<Term> {
        let (register, offset) = self.frames.at(&self.binary, ElfAddress(address))?;
        Some(Place::register(register).read(8).ok()?.plus(offset))
    }

    pub(super) fn moment(&self, spot: &Spot) -> Moment {
        let Spot { address, view, scope, .. } = *spot;
        Moment { address, view, scope, frame: self.frame_at(address) }
    }

    pub(super) fn place_name(&self, address: u64) -> String {
        match self.names.function_at(ElfAddress(address)) {
            Some(symbol) => format!("{}+{}", symbol.name, address - symbol.start.0),
            None => format!("{address:#x}"),
        }
    }

    fn site(&self, spot: &Spot, diverts_return: bool) -> Result<Site, Error> {
        let address = ElfAddress(spot.address);
        let Some(offset) = self.binary.offset_of(address) else {
            refuse!("{} does not hold its code; name the program, not its debug file", self.label);
        };
        let call = spot.call.clone().and_then(|(passage, function)| {
            let moved = spot.scope.is_some_and(|id| {
                passage == Passage::Entry && self.debug.start(id) != spot.address
            });
            let frame =
                if moved { self.frame_at(spot.address)? } else { Call::frame(diverts_return) };
            let is_poll = spot.scope.is_some_and(|id| self.debug.is_async_body(id));
            Some(Call { passage, function, frame, is_poll })
        });
        let semaphore = spot
            .marker
            .as_ref()
            .and_then(|marker| self.binary.offset_of(ElfAddress(marker.semaphore?)));
        let anchor = self.is_kernel.then(|| kernel::anchor(&self.binary)).transpose()?;
        let contents = Contents { readings: Vec::new(), call };
        Ok(Site {
            address,
            offset,
            place: self.place_name(spot.address),
            anchor,
            semaphore,
            contents,
        })
    }

    fn event_name(&self, spec: &Spec, spots: &[Spot]) -> String {
        let group = match spots.first().and_then(|spot| spot.marker.as_ref()) {
            Some(marker) => format!("sdt_{}", marker.provider),
            None if self.is_kernel => "probe".into(),
            None => format!("probe_{}", self.label.split(['.', ' ']).next().unwrap_or_default()),
        };
        format!("{}:{}", identifier(&group), event_word(spec))
    }
}

/// The event's name within its group, as perf would choose it.
pub(super) fn event_word(spec: &Spec) -> String {
    let word = spec.event.clone().unwrap_or_else(|| match &spec.point {
        Point::Marker { name, .. } => name.clone(),
        Point::Line { file, line } => {
            format!("{}_L{line}", file.rsplit('/').next().unwrap_or(file))
        }
        Point::Function { name, position, .. } => match (names::last_word(name), position) {
            (word, Position::Entry) => word,
            (word, Position::Return) => word + "__return",
            (word, Position::Offset(offset)) => format!("{word}_{offset}"),
            (word, Position::Line(line)) => format!("{word}_L{line}"),
        },
    });
    identifier(&word)
}

fn identifier(text: &str) -> String {
    text.chars()
        .map(|character| if character.is_ascii_alphanumeric() { character } else { '_' })
        .collect()
}
