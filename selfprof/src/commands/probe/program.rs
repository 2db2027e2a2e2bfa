//! Finds and opens the binary that probes are in.

use std::ffi::OsString;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use selfprof_core::binary::{Binaries, Binary, SearchOptions};
use selfprof_core::probe::{Probe, Program, Spec};

/// The probes for `specs` in the binary at `file`.
pub fn resolve(specs: &[Spec], file: &Path, search: SearchOptions) -> anyhow::Result<Vec<Probe>> {
    let (program, _) = open_program(file, search)?;
    let mut probes =
        specs.iter().map(|spec| program.resolve(spec)).collect::<Result<Vec<_>, _>>()?;
    Probe::name_apart(&mut probes);
    Ok(probes)
}

/// The file that running `name` would run.
pub fn find_program(name: OsString) -> anyhow::Result<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let runs = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
    };
    let found = std::env::split_paths(&folders).map(|folder| folder.join(&name)).find(runs);
    found.with_context(|| {
        format!("there is no `{}` to probe in PATH; give its path", name.display())
    })
}

/// The program of a process may have been replaced, or lie in a container, so that its name leads
/// to another file.
fn open_binary(binaries: &Binaries, file: &Path) -> anyhow::Result<Arc<Binary>> {
    let identity =
        |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    let has_name = file.canonicalize().is_ok_and(|name| identity(&name) == identity(file));
    let opened = match has_name || !file.is_file() {
        true => binaries.open_path(file),
        false => Binary::from_bytes(std::fs::read(file)?).map(Arc::new),
    };
    opened.map_err(|why| anyhow::anyhow!("{why}; -x names the program or library to probe"))
}

/// The binary that `name` stands for, to be searched.
pub fn open_program(
    name: &Path,
    search: SearchOptions,
) -> anyhow::Result<(Program, Arc<Binaries>)> {
    let file = if name.exists() { name.into() } else { find_program(name.into())? };
    let binaries = Arc::new(Binaries::new(search));
    Ok((Program::new(open_binary(&binaries, &file)?, file)?, binaries))
}
