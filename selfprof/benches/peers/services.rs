//! What `top`, `record --keep-last` and `serve` cost while they watch, all at once, a program that
//! keeps starting threads and processes and mapping code.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// As Grafana Alloy scrapes by default.
const SCRAPE_INTERVAL: Duration = Duration::from_secs(15);
const SCRAPE: &str = "GET /debug/pprof/profile?seconds=14 HTTP/1.1\r\nHost: localhost\r\n\r\n";
/// `/proc` counts CPU time in these.
const TICKS_PER_SECOND: f64 = 100.0;
const COLUMNS: u32 = 6;

/// A program that runs in the background until this is dropped.
struct Started {
    name: &'static str,
    shell: Child,
    pid: String,
}

impl Started {
    /// `script` must write the number of the process to measure to the file `pid`.
    fn new(name: &'static str, script: &str, selfprof: &Path, dir: &Path) -> io::Result<Self> {
        let _ = std::fs::remove_file(dir.join("pid"));
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(dir).stdin(Stdio::piped()).stdout(Stdio::null());
        let shell =
            shell.env("SELFPROF", selfprof).env("SELFPROF_CACHE", dir.join("cache")).spawn()?;
        std::thread::sleep(Duration::from_secs(1));
        Ok(Self { name, shell, pid: std::fs::read_to_string(dir.join("pid"))?.trim().into() })
    }

    /// Its own CPU time, and that of the children that it has waited for.
    fn cpu_seconds(&self) -> io::Result<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid))?;
        let times = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(4);
        Ok(times.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS_PER_SECOND)
    }

    fn megabytes(&self) -> io::Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid))?;
        let kilobytes = status.lines().find_map(|line| {
            line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse::<f64>().ok()
        });
        let ended = || io::Error::other(format!("{} has ended", self.name));
        Ok(kilobytes.ok_or_else(ended)? * 1024.0 / 1e6)
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let _ = Command::new("kill").arg(&self.pid).status();
        let _ = self.shell.wait();
    }
}

/// Prints a table for a program that takes `percent` of a core, watched for `length`.
pub fn measure(selfprof: &Path, dir: &Path, percent: u32, length: Duration) -> io::Result<()> {
    std::fs::write(dir.join("churn.c"), include_str!("churn.c"))?;
    let build = "cc -O2 -g -pthread churn.c -o churn -ldl && \
                 cc -O2 -g -DLIBRARY -shared -fPIC churn.c -o churn.so";
    if !Command::new("sh").args(["-c", build]).current_dir(dir).status()?.success() {
        return Err(io::Error::other("cannot build churn.c"));
    }
    let start = |name, script: String| Started::new(name, &script, selfprof, dir);
    let program = start("the program", format!("echo $$ > pid; exec ./churn {percent}"))?;
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let ours =
        |flags: &str| format!("echo $$ > pid; exec \"$SELFPROF\" {flags} -q -p {}", program.pid);
    let all = [
        start("`top`", format!("script -qec 'stty rows 40 cols 120; {}' /dev/null", ours("top")))?,
        start("`record --keep-last 30s`", ours("record --keep-last 30s -o last.data"))?,
        start("`serve`", ours(&format!("serve --listen {address}")))?,
        program,
    ];
    let cpu_seconds = || all.iter().map(Started::cpu_seconds).collect::<io::Result<Vec<_>>>();

    let (before, began) = (cpu_seconds()?, Instant::now());
    let (mut peaks, mut bytes) = ([[0.0_f64; COLUMNS as usize]; 4], Vec::new());
    while began.elapsed() < length {
        let (asked, mut client) = (Instant::now(), TcpStream::connect(address)?);
        client.write_all(SCRAPE.as_bytes())?;
        while asked.elapsed() < SCRAPE_INTERVAL {
            let column = began.elapsed().div_duration_f64(length / COLUMNS) as usize;
            for (started, peaks) in all.iter().zip(&mut peaks) {
                let peak = &mut peaks[column.min(COLUMNS as usize - 1)];
                *peak = peak.max(started.megabytes()?);
            }
            std::thread::sleep(Duration::from_millis(250));
        }
        let mut answer = Vec::new();
        client.read_to_end(&mut answer)?;
        if !answer.starts_with(b"HTTP/1.1 200") {
            return Err(io::Error::other(String::from_utf8_lossy(&answer)));
        }
        bytes.push(answer.len());
    }
    let (after, seconds) = (cpu_seconds()?, began.elapsed().as_secs_f64());

    println!(
        "\n| over {seconds:.0} s | of a core | most memory in each sixth, MB |\n|---|--:|---|"
    );
    for (index, started) in all.iter().enumerate() {
        let share = 100.0 * (after[index] - before[index]) / seconds;
        let peaks = peaks[index].map(|peak| format!("{peak:.1}")).join(", ");
        println!("| {} | {share:.2}% | {peaks} |", started.name);
    }
    let mean = bytes.iter().sum::<usize>() / bytes.len().max(1);
    println!("\nA scrape of 14 s has {mean} bytes on average.");
    Ok(())
}
