//! The flags that say where names and source text are found.

use std::path::PathBuf;
use std::sync::Arc;

use selfprof_core::binary::{Binaries, SearchOptions};
use selfprof_core::symbol::{SourceFiles, SourceFolder};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Names")]
pub struct SearchArgs {
    /// Look for binaries and debug files in this copy of the recorded machine's files
    #[arg(long, value_name = "DIR", value_parser = folder)]
    pub symfs: Option<PathBuf>,
    /// Name the kernel from this copy of /proc/kallsyms
    #[arg(long, value_name = "FILE", value_parser = file)]
    pub kallsyms: Option<PathBuf>,
    /// Name the kernel from this ELF file
    #[arg(short = 'k', long, value_name = "FILE", value_parser = file)]
    pub vmlinux: Option<PathBuf>,
    /// Look for source files in DIR too; OLD=DIR says that the build's folder OLD is now DIR
    #[arg(long, value_name = "[OLD=]DIR", value_parser = source_folder)]
    source_dir: Vec<SourceFolder>,
}

impl SearchArgs {
    pub fn options(&self) -> SearchOptions {
        let mut options = SearchOptions::default();
        options.symfs = self.symfs.clone();
        options.kallsyms = self.kallsyms.clone();
        options.vmlinux = self.vmlinux.clone();
        options
    }

    pub fn sources(&self, binaries: &Arc<Binaries>) -> SourceFiles {
        SourceFiles::new(binaries.clone(), self.source_dir.clone())
    }
}

pub fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("there is no such folder")
}

pub fn file(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_file()).ok_or("there is no such regular file")
}

fn source_folder(text: &str) -> Result<SourceFolder, &'static str> {
    match text.split_once('=').filter(|_| folder(text).is_err()) {
        Some((old, new)) => Ok(SourceFolder { old: Some(old.into()), new: folder(new)? }),
        None => Ok(SourceFolder { old: None, new: folder(text)? }),
    }
}
