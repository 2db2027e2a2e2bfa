//! `selfprof completions` and `selfprof man`: the command line, described for shells and for man(1).

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use crate::command_line::description;
use crate::output::{Output, tell};

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:
  selfprof completions bash > ~/.local/share/bash-completion/completions/selfprof")]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

/// Write a man page for each command
#[derive(clap::Args)]
#[command(after_help = "Example:
  selfprof man ~/.local/share/man/man1 && man selfprof-record")]
pub struct ManArgs {
    /// The folder to write them to
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn completions(args: CompletionsArgs) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    let mut out = Output::stdout()?;
    clap_complete::generate(args.shell, &mut description(), "selfprof", &mut script);
    out.write_all(&script)?;
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}

pub fn man(ManArgs { folder }: ManArgs) -> anyhow::Result<ExitCode> {
    std::fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(description(), &folder))
        .with_context(|| format!("cannot write to {}; name another folder", folder.display()))?;
    tell(format!("wrote the man pages to {}", folder.display()));
    Ok(ExitCode::SUCCESS)
}
