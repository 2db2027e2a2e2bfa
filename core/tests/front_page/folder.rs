// Moves an example's process to a new folder, which has its cache and these recordings of a shell.
|recordings: &[&str]| -> Result<tempfile::TempDir, Box<dyn std::error::Error>> {
    use selfprof_core::capture::{Options, Output, Recorder};
    use selfprof_core::sys::{Launch, Stop};

    let folder = tempfile::tempdir()?;
    std::env::set_current_dir(&folder)?;
    // SAFETY: each example has a process of its own, in which nothing else has started yet.
    unsafe {
        std::env::set_var("SELFPROF_CACHE", folder.path().join("cache"));
        std::env::remove_var("DEBUGINFOD_URLS");
    }
    for name in recordings {
        let command = ["sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"];
        let launch = Launch { arguments: command.map(Into::into).into(), ..Launch::default() };
        let output = Output::Path(name.into());
        let options = Options { command: Some(launch), output, ..Options::default() };
        Recorder::new(&options).record(&Stop::new()?, &mut |_progress| {})?;
    }
    Ok(folder)
}
