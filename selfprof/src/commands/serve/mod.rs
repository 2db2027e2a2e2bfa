//! `selfprof serve`: profiles over HTTP, as Go's `net/http/pprof` gives them.

mod accept;
mod address;
mod answers;
mod reply;
mod request;
mod scrapes;
mod target;

use std::ffi::OsString;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::anyhow;
use selfprof_core::capture::{Ending, EventParser, Options, RunningProcesses, Stacks, Target};
use selfprof_core::sys::Stop;

use self::answers::Answers;
use self::request::Rules;
use self::scrapes::Scrapes;
use self::target::Watched;
use super::record::{self, RecordFlags};
use super::top::describe_exit;
use crate::input::ReadingArgs;
use crate::output::{WrongUsage, say_warnings, tell};
use crate::search::SearchArgs;
use crate::shape::ShapeArgs;
use crate::signals::stop_on_signals;

/// Give profiles to `go tool pprof`, Parca or Grafana when they ask
#[derive(clap::Args)]
#[command(after_help = "Examples:
  selfprof serve -p 1234
  go tool pprof -top 'http://127.0.0.1:6060/debug/pprof/profile?seconds=10'
  selfprof serve --listen 0.0.0.0:6060 --token-file /etc/selfprof/token -- ./server")]
#[command(mut_arg("keep_size", |size| size
    .help("The memory that the samples of scrapes may take [default: 256M]")))]
#[command(mut_arg("switch_events", |switches| switches
    .help("Record context switches, by which a profile can tell what time went unsampled")))]
#[command(mut_arg("sampled_events", |events| events
    .help("Events, such as cycles:u, page-faults or sched:sched_* [default: cpu-clock]")))]
#[command(mut_args(hide_unused))]
pub struct Args {
    /// The address and port; any but a loopback address needs --token-file
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:6060")]
    #[arg(value_parser = address::address)]
    listen: SocketAddr,
    /// Answer only requests that carry the token in FILE, as a bearer token or as a password
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Refuse longer profiles
    #[arg(long, value_name = "N", default_value_t = 120)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    max_seconds: u64,
    /// Refuse more scrapes at a time
    #[arg(long, value_name = "N", default_value_t = 16)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    max_clients: u16,
    #[command(flatten, next_help_heading = "Recording")]
    flags: RecordFlags,
    #[command(flatten)]
    shape: ShapeArgs,
    #[command(flatten)]
    search: SearchArgs,
    /// The command to run, with its arguments
    #[arg(trailing_var_arg = true, value_name = "COMMAND", help_heading = None)]
    command: Vec<OsString>,
}

fn hide_unused(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "keep_last" | "switch_output" | "switch_max_files" | "delay" | "compression_level"
        | "stop_at_exit" | "no_switch_events" => flag.hide(true),
        _ => flag,
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    serve(args).or_else(record::failure)
}

fn serve(mut args: Args) -> anyhow::Result<ExitCode> {
    let rules = args.rules()?;
    let keep = &mut args.flags.sampling.keep;
    keep.check_unswitched()?;
    let is_kept = keep.keep_last.replace(Duration::from_secs(args.max_seconds)).is_some();
    let options = args.flags.options(&args.command, Path::new("unused"))?;
    if is_kept || !options.delay.is_zero() {
        let problem = "each request says which time it wants; leave out --keep-last and --delay";
        Err(WrongUsage(problem.into()))?;
    }
    let listener = TcpListener::bind(args.listen).map_err(|cause| {
        anyhow!("cannot listen on {}: {cause}; choose another port with --listen", args.listen)
    })?;
    let stop = stop_on_signals()?;
    let target = Watched::start(&options, &args.flags.sampling, &args.search)?;
    let pid = target.pid();
    let options_of_scrape = || args.options_of_scrape(&options, pid);
    let mut sampling = args.flags.sampling.clone();
    sampling.heap = None;
    let scrapes = Scrapes::new(&sampling, &args.search, &options_of_scrape);
    // A command that ends at once cannot be attached to.
    if let Err(error) = scrapes.rehearse()
        && !target.is_ending()
    {
        return Err(error);
    }
    say_warnings();
    if !args.flags.quiet {
        let user = if rules.token.is_some() { "pprof:TOKEN@" } else { "" };
        let address = listener.local_addr()?;
        tell(format_args!(
            "listening on {address}, and sampling only when asked; try `go tool pprof -top \
             'http://{user}{address}/debug/pprof/profile?seconds={}'`",
            args.max_seconds.min(10)
        ));
    }

    let reading = ReadingArgs::unfiltered(args.search.clone()).shaped(args.shape.clone());
    let reading = reading.with_wall(args.flags.sampling.wall);
    let answers = Answers::new(&scrapes, target.heap(), reading, args.max_clients.into());
    let closing = Stop::new()?;
    let (ending, exit) = std::thread::scope(|threads| {
        let acceptor = threads.spawn(|| {
            let admit = |wanted, client: &_| answers.admit(wanted, client, threads);
            accept::run(&listener, &rules, &closing, admit).inspect_err(|_| stop.request())
        });
        let ended = target.wait(stop, || {
            closing.request();
            scrapes.close();
        });
        acceptor.join().map_err(|_| anyhow!("the server's thread has died"))??;
        ended
    })?;
    let exit = exit.filter(|_| ending == Ending::Exited && options.target == Target::Command);
    if ending == Ending::Exited && !args.flags.quiet {
        tell(format_args!("{}, so the server ends", describe_exit(exit.map(|exit| exit.status))));
    }
    Ok(exit.map_or(0, |exit| exit.code()).into())
}

impl Args {
    fn rules(&self) -> anyhow::Result<Rules> {
        let is_local = self.listen.ip().to_canonical().is_loopback();
        if !is_local && self.token_file.is_none() {
            Err(WrongUsage(format!(
                "other machines can reach {}, so it needs a token; put a secret in a file, and \
                 name that with --token-file",
                self.listen
            )))?;
        }
        let token = self.token_file.as_deref().map(address::read_token).transpose()?;
        Ok(Rules { token, is_local, max_seconds: self.max_seconds })
    }

    /// Those that attach to what is left of the `first` target, or to the `launched` command and its
    /// descendants.
    fn options_of_scrape(&self, first: &Options, launched: Option<i32>) -> anyhow::Result<Options> {
        let living = |tasks: &[i32]| {
            tasks
                .iter()
                .copied()
                .filter(|task| Path::new(&format!("/proc/{task}")).exists())
                .collect()
        };
        let mut options = self.flags.sampling.options()?;
        // Stores know CPU time and no cycles, and a profile has no place for switches.
        let needs_hardware = options.branches != 0 || options.stacks == Stacks::LastBranches;
        if options.events.is_empty() && first.probes.is_empty() && !needs_hardware {
            options.events = EventParser::default().parse("cpu-clock")?;
        }
        options.no_switches |= !(options.off_cpu || self.flags.sampling.switch_events);
        options.target = match (&first.target, launched) {
            (Target::Command, Some(pid)) => RunningProcesses::target(vec![pid], true)?,
            (Target::Processes(_), _) if self.flags.target.descendants => {
                self.flags.target.target()?
            }
            (Target::Processes(pids), _) => Target::Processes(living(pids)),
            (Target::Threads(tids), _) => Target::Threads(living(tids)),
            _ => first.target.clone(),
        };
        Ok(Options { cpus: first.cpus.clone(), probes: first.probes.clone(), ..options })
    }
}
