//! `serve`, on loopback, with `go tool pprof` and with requests written out.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use super::{Running, build_service, with_each_sampler, with_service};
use crate::support::{Run, Scratch, User, can_attach, have};

struct Server<'a> {
    running: Running<'a>,
    address: String,
}

impl<'a> Server<'a> {
    fn start(scratch: &'a Scratch, flags: &str) -> Self {
        let running = Running::start(scratch, &format!("serve --listen 127.0.0.1:0 {flags}"));
        running.says("only when asked");
        let address = running.says("listening on ").split(',').next().unwrap().into();
        Self { running, address }
    }

    fn send(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    fn ask(&self, path: &str, headers: &str) -> TcpStream {
        self.send(&format!("GET {path} HTTP/1.1\r\nHost: {}\r\n{headers}\r\n", self.address))
    }

    /// Whether a recorder is attached, and the threads that take its records run.
    fn is_sampling(&self) -> bool {
        let tasks =
            std::fs::read_dir(format!("/proc/{}/task", self.running.selfprof.id())).unwrap();
        let mut names = tasks.filter_map(|task| std::fs::read(task.ok()?.path().join("comm")).ok());
        names.any(|name| name == b"drain\n" || name == b"trace\n")
    }

    /// The bytes of a profile, expanded, among which are the names of its functions.
    #[track_caller]
    fn profile(&self, stream: TcpStream) -> String {
        let (status, body) = answer(stream);
        assert_eq!(status, 200, "{}", String::from_utf8_lossy(&body));
        self.running.scratch.write("profile.gz", body);
        self.running.scratch.shell("gzip -dc profile.gz").succeed().stdout
    }
}

fn answer(mut stream: TcpStream) -> (u16, Vec<u8>) {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    let body = bytes.windows(4).position(|four| four == b"\r\n\r\n").unwrap() + 4;
    (str::from_utf8(&bytes[9..12]).unwrap().parse().unwrap(), bytes[body..].into())
}

#[test]
fn go_tool_pprof_gets_a_named_profile_with_the_token() {
    if !have("go") {
        return;
    }
    let scratch = with_service();
    scratch.write("token", "\u{feff}s3cret\r\n");
    let mut server = Server::start(&scratch, "--token-file token");
    server.running.order("busy");
    let pprof = |user: &str| {
        let url = format!("http://{user}{}/debug/pprof/profile", server.address);
        let mut command = scratch.shell(&format!("go tool pprof -seconds 1 -lines -top {url}"));
        command.env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go")).finish()
    };
    let top = pprof("pprof:s3cret@").stdout;
    assert!(top.contains("Type: cpu") && top.contains("Duration: 1s,"), "{top}");
    assert!(
        top.lines().any(|line| line.contains(" new_work ") && line.contains("service.c:")),
        "{top}"
    );
    assert!(pprof("").stderr.contains("the token is missing or wrong"));
    for (token, status) in [("s3cret", 200), ("s3cre", 401), ("s3crets", 401)] {
        assert_eq!(
            answer(server.ask("/", &format!("Authorization: Bearer {token}\r\n"))).0,
            status
        );
    }
}

#[test]
fn overlapping_scrapes_get_their_own_windows_and_nothing_is_sampled_between_them() {
    for scratch in &with_each_sampler() {
        let mut server = Server::start(scratch, "");
        assert!(!server.is_sampling());
        let long = server.ask("/debug/pprof/profile?seconds=100", "");
        server.running.until("sampling", || server.is_sampling());
        // Once this is answered, the long one has begun too.
        assert!(
            !server.profile(server.ask("/debug/pprof/profile?seconds=1", "")).contains("_work")
        );
        server.running.order("old 100");
        server.running.order("busy");
        let short = server.profile(server.ask("/debug/pprof/profile?seconds=1", ""));
        assert!(short.contains("new_work") && !short.contains("old_work"));

        assert_eq!(server.running.end("").code(), Some(0));
        assert!(server.running.log().contains("exited with status 0, so the server ends"));
        let long = server.profile(long);
        assert!(long.contains("new_work") && long.contains("old_work") && long.contains("worker"));
    }
}

#[test]
fn a_heap_that_cannot_be_seen_is_explained_while_the_server_runs() {
    let scratch = with_service();
    scratch.build("services/service.c", "service", "-static -ldl");
    let mut server = Server::start(&scratch, "--heap");
    server.running.until("a warning", || {
        server.profile(server.ask("/debug/pprof/heap", ""));
        server.running.log().contains("cannot see into service: it is linked statically")
    });
    assert!(server.running.end("").success());
}

#[test]
fn the_heap_has_the_blocks_that_are_live_however_old() {
    let scratch = with_service();
    let mut server = Server::start(&scratch, "--heap=4K");
    server.running.order("hold 20");
    server.running.order("busy");
    assert!(server.profile(server.ask("/debug/pprof/profile?seconds=3", "")).contains("new_work"));
    let heap = server.profile(server.ask("/debug/pprof/heap", ""));
    assert!(heap.contains("inuse_space") && heap.contains("hold_blocks"));
    if have("go") {
        let mut pprof = scratch.shell("go tool pprof -unit=MB -top profile.gz");
        let top =
            pprof.env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go")).succeed().stdout;
        assert!(
            top.lines().any(|line| line.contains(" 20MB ") && line.ends_with("hold_blocks")),
            "{top}"
        );
    }
    server.running.order("free");
    assert!(!server.profile(server.ask("/debug/pprof/heap", "")).contains("hold_blocks"));
    assert!(server.running.end("").success());
}

#[test]
fn an_ordinary_user_serves_a_running_process_until_it_exits() {
    if !can_attach() {
        return;
    }
    let scratch = build_service(Scratch::of(User::Ordinary));
    let mut command = scratch.command("./service");
    let mut service = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    writeln!(service.stdin.as_ref().unwrap(), "busy").unwrap();
    // Beside a target, the command only sets how long the server may last.
    let mut server = Server::start(&scratch, &format!("-p {}", service.id()));
    let profile = server.profile(server.ask("/debug/pprof/profile?seconds=1", ""));
    assert!(profile.contains("new_work") && profile.contains("nanoseconds"));
    assert!(service.wait().unwrap().success());
    server.running.says("the target has exited, so the server ends");
    assert!(server.running.end("").success());
}

#[test]
fn bad_requests_are_refused_at_once_and_slow_clients_hold_up_nobody() {
    let scratch = with_service();
    let server = Server::start(&scratch, "--max-seconds 100 --max-clients 1");
    let _slow: Vec<_> = (0..140).map(|_| server.send("GET /debug/pp")).collect();
    let long_header = format!("X: {}\r\n", "x".repeat(20_000));
    for (path, headers, status) in [
        ("/debug/pprof/", "", 200),
        ("/debug/pprof/profile?seconds=101", "", 400),
        ("/debug/pprof/profile?seconds=0", "", 400),
        ("/debug/pprof/profile?seconds=-1", "", 400),
        ("/debug/pprof/profile?seconds=1&seconds=2", "", 400),
        ("/debug/pprof/heap", "", 404),
        ("/debug/pprof/../../service", "", 404),
        ("/debug/pprof/profile", "Host: example.com\r\n", 403),
        ("/debug/pprof/profile", "Origin: http://example.com\r\n", 403),
        ("/debug/pprof/profile", "Sec-Fetch-Site: cross-site\r\n", 403),
        ("/debug/pprof/profile", "Content-Length: 9\r\n", 413),
        ("/debug/pprof/profile", &long_header, 431),
    ] {
        assert_eq!(answer(server.ask(path, headers)).0, status, "{path} {headers}");
    }
    for (request, status) in [
        ("GET / HTTP/1.1\r\nHost: localhost.example.com:6060\r\n\r\n", 403),
        ("GET / HTTP/1.1\r\n\r\n", 403),
        ("GET / HTTP/1.1\r\nHost: [::1]:6060\r\n\r\n", 200),
        ("POST / HTTP/1.1\r\nHost: localhost\r\n\r\n", 405),
        ("\x16\x03\x01", 400),
    ] {
        assert_eq!(answer(server.send(request)).0, status, "{request}");
    }
    assert!(!server.is_sampling());

    let first = server.ask("/debug/pprof/profile?seconds=100", "");
    server.running.until("sampling", || server.is_sampling());
    assert_eq!(answer(server.ask("/debug/pprof/profile?seconds=1", "")).0, 503);
    drop(first);
    server.running.until("the end of sampling", || !server.is_sampling());
}

#[test]
fn another_address_needs_a_token_before_anything_starts() {
    let scratch = Scratch::new();
    scratch.write("empty", "\n");
    for (flags, code, words) in [
        ("--listen 0.0.0.0:6060", 2, "needs a token"),
        ("--listen :6060", 2, "name the address too"),
        ("--listen 127.0.0.1:0 --token-file empty", 125, "holds no token"),
        ("--listen 127.0.0.1:0 --token-file missing", 125, "cannot read the token in missing"),
    ] {
        let message = scratch.selfprof(&format!("serve {flags} -- touch ran")).fail(code);
        assert!(message.contains(words) && !scratch.path("ran").exists(), "{flags}: {message}");
    }
}
