//! The client follows elfutils' variables, against a server of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use serde_json::Value;

use super::{assert_hottest, assert_unnamed, record, with_program};
use crate::support::{Run, Scratch, have};

/// A recording of a stripped program, and its debug file.
fn recorded() -> Option<(Scratch, Vec<u8>)> {
    let scratch = have("strip").then(|| with_program("-Wl,--build-id"))?;
    let debug_file = std::fs::read(scratch.path("prog")).unwrap();
    scratch.shell("strip prog").succeed();
    record(&scratch, "./prog");
    Some((scratch, debug_file))
}

/// Answers each request for the program with `answer`, and keeps the connection open. Returns its
/// address and those requests.
fn serve(scratch: &Scratch, answer: Vec<u8>) -> (String, Receiver<String>) {
    let warnings = scratch.report("--dsos prog")["warnings"].to_string();
    let id = warnings.split("build id ").nth(1).unwrap()[..16].to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        let mut open = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let is_ours = request.contains(&id) && sender.send(request).is_ok();
            stream.write_all(&if is_ours { answer.clone() } else { head(404, 0) }).ok();
            open.push(stream);
        }
    });
    (url, requests)
}

fn head(status: u32, length: usize) -> Vec<u8> {
    format!("HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n").into()
}

fn report(scratch: &Scratch, urls: &str, variables: &[(&str, &str)]) -> Value {
    let mut report = scratch.selfprof("report --format json --dsos prog");
    report.env("DEBUGINFOD_URLS", urls).env("NO_PROXY", "*").envs(variables.iter().copied()).json()
}

#[test]
fn a_miss_is_remembered_for_as_long_as_the_cache_says() {
    let Some((scratch, _)) = recorded() else { return };
    let (url, requests) = serve(&scratch, head(404, 0));
    let urls = format!("ima:enforcing {url} ima:ignore");
    for _ in 0..2 {
        assert!(!report(&scratch, &urls, &[])["warnings"].to_string().contains("ima:"));
    }
    assert_eq!(requests.try_iter().count(), 1);
    scratch.shell("mkdir shared; echo 0 > shared/cache_miss_s").succeed();
    report(&scratch, &urls, &[("DEBUGINFOD_CACHE_PATH", "shared")]);
    assert_eq!(requests.try_iter().count(), 1);
}

#[test]
fn downloads_obey_the_size_limit_and_go_to_the_chosen_cache() {
    let Some((scratch, file)) = recorded() else { return };
    let (url, requests) = serve(&scratch, [head(200, file.len()), file].concat());
    let limited = report(&scratch, &url, &[("DEBUGINFOD_MAXSIZE", "1000")]);
    assert_unnamed(&limited, "prog", "DEBUGINFOD_MAXSIZE");
    scratch.write("headers", "X-Team: tools\n\n");
    let variables = [("DEBUGINFOD_CACHE_PATH", "shared"), ("DEBUGINFOD_HEADERS_FILE", "headers")];
    for _ in 0..2 {
        assert_hottest(&report(&scratch, &url, &variables), "hot");
    }
    scratch.shell("test -s shared/*/debuginfo").succeed();
    let requests: Vec<_> = requests.try_iter().collect();
    assert!(requests.len() == 2 && requests[1].contains("x-team: tools"), "{requests:?}");
}

#[test]
fn a_server_that_stalls_is_given_up() {
    let Some((scratch, file)) = recorded() else { return };
    let (url, _requests) = serve(&scratch, [&head(200, file.len()), &file[..100]].concat());
    assert_unnamed(&report(&scratch, &url, &[("DEBUGINFOD_TIMEOUT", "1")]), "prog", "timeout");
}
