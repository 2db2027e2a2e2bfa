//! `selfprof archive`: a recording with its binaries, for another machine.

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use selfprof_core::symbol::{Packed, Symbolizer, pack_archive, unpack_archive};
use tempfile::NamedTempFile;

use crate::input::{Needs, ReadingArgs, describe, open_reader};
use crate::output::{self, WrongUsage};
use crate::search::SearchArgs;

/// Pack a recording with its binaries for another machine, or unpack one
#[derive(clap::Args)]
pub struct Args {
    /// The recording; - reads standard input
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    input: PathBuf,
    /// The archive to write [default: FILE.tar.zst], or the new folder to unpack into [default:
    /// named after the archive]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Unpack this archive; - reads standard input
    #[arg(short = 'x', long, value_name = "ARCHIVE", conflicts_with = "input")]
    unpack: Option<PathBuf>,
    #[command(flatten)]
    search: SearchArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match &args.unpack {
        Some(archive) => unpack(archive, args.output)?,
        None => pack(args)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn pack(Args { input, output, search, .. }: Args) -> anyhow::Result<()> {
    let is_piped = input == Path::new("-");
    let named = if is_piped { Path::new("perf.data") } else { &input };
    let target = output.unwrap_or_else(|| named.with_added_extension("tar.zst"));
    let same = target.canonicalize().is_ok_and(|real| input.canonicalize().ok() == Some(real));
    ensure!(!same, WrongUsage(format!("{} is the recording; name another file", target.display())));
    let to_stdout = target == Path::new("-");
    ensure!(
        !(to_stdout && io::stdout().is_terminal()),
        WrongUsage("standard output is a terminal; name a file with -o".into())
    );

    let spooled = spool(&input).with_context(|| format!("cannot read {}", describe(&input)))?;
    let input = spooled.as_ref().map_or(&*input, |file| file.path());

    let invoking_user = search.options().invoking_user;
    let needs = Needs { branches: true, ..Needs::default() };
    let loaded = ReadingArgs::unfiltered(search).open(input, needs)?.load()?;
    let mut symbolizer = Symbolizer::new(loaded.binaries);
    let mut reader = open_reader(input)?;
    reader.read_notes_ahead();
    reader.take_notes().iter().for_each(|note| symbolizer.learn(note));
    let catalog = &loaded.profile.recording.catalog;
    let sampled: BTreeSet<_> =
        catalog.locations.iter().map(|location| location.place.module).collect();
    let sampled = sampled.iter().map(|module| &catalog.modules[module.0 as usize].key);
    let write =
        |out: &mut dyn Write| pack_archive(input, sampled, &symbolizer, BufWriter::new(out));

    let Packed { modules, missing } = if to_stdout {
        write(&mut io::stdout().lock())?
    } else {
        write_whole(&target, invoking_user, write).with_context(|| {
            format!("cannot write {}; name another file with -o", target.display())
        })?
    };
    for (name, why) in missing {
        output::warn(format!("the archive has no names for {name}: {why}"));
    }
    let target = target.display();
    output::tell(format!(
        "Packed the recording and {modules} of its binaries; `selfprof archive --unpack {target}` opens it"
    ));
    Ok(())
}

/// The recording is read more than once, so one that streams in is saved first.
fn spool(input: &Path) -> io::Result<Option<NamedTempFile>> {
    let mut stream: Box<dyn io::Read> = match input == Path::new("-") {
        true if !io::stdin().is_terminal() => Box::new(io::stdin().lock()),
        false if input.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo()) => {
            Box::new(File::open(input)?)
        }
        _ => return Ok(None),
    };
    let mut saved = NamedTempFile::new()?;
    io::copy(&mut stream, &mut saved).map(|_| Some(saved))
}

/// Makes a private file that replaces `target` only once it is whole.
fn write_whole<T>(
    target: &Path,
    owner: Option<(u32, u32)>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> io::Result<T> {
    let target = std::path::absolute(target)?;
    if target.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o600))
        .tempfile_in(target.parent().unwrap_or(&target))?;
    fchown(&draft, owner.map(|ids| ids.0), owner.map(|ids| ids.1))?;
    let written = write(&mut draft)?;
    draft.persist(&target)?;
    Ok(written)
}

fn unpack(archive: &Path, folder: Option<PathBuf>) -> anyhow::Result<()> {
    let folder = folder.unwrap_or_else(|| {
        let name = archive.file_name().unwrap_or_default().to_string_lossy();
        // A folder named like a recording would be taken for one.
        match name.strip_suffix(".tar.zst") {
            Some(stem) if !stem.is_empty() && !stem.ends_with(".data") => stem.into(),
            stem => format!("{}.unpacked", stem.unwrap_or("archive")).into(),
        }
    });
    let unpacked = match archive == Path::new("-") {
        true => unpack_archive(io::stdin().lock(), &folder),
        false => File::open(archive).and_then(|file| unpack_archive(file, &folder)),
    };
    let recording = unpacked.with_context(|| format!("cannot unpack {}", archive.display()))?;
    output::tell(format!("Unpacked; read it with `selfprof report -i {}`", recording.display()));
    Ok(())
}
