//! A client of debuginfod servers.

use std::fs::File;
use std::io::{self, Read};
use std::sync::OnceLock;
use std::time::Duration;

use super::Elf;
use super::search::Search;

const MAX_DOWNLOAD_BYTES: u64 = 8 << 30;

pub(super) struct Debuginfod {
    servers: Vec<Server>,
    agent: OnceLock<ureq::Agent>,
}

struct Server {
    url: String,
    /// Once a server cannot be reached, no other binary waits for it.
    failure: OnceLock<String>,
}

impl Debuginfod {
    pub fn new(urls: &[String]) -> Self {
        let server = |url: &String| Server {
            url: url.trim_end_matches('/').into(),
            failure: OnceLock::new(),
        };
        Self { servers: urls.iter().map(server).collect(), agent: OnceLock::new() }
    }

    fn download(&self, server: &Server, resource: &str) -> io::Result<Option<File>> {
        if let Some(failure) = server.failure.get() {
            return Err(io::Error::other(failure.clone()));
        }
        let agent = self.agent.get_or_init(|| {
            let config = ureq::Agent::config_builder()
                .timeout_resolve(Some(Duration::from_secs(5)))
                .timeout_connect(Some(Duration::from_secs(5)))
                .timeout_recv_response(Some(Duration::from_secs(90)))
                .timeout_global(Some(Duration::from_secs(900)));
            config.build().into()
        });
        let response = match agent.get(format!("{}/{resource}", server.url)).call() {
            Ok(response) => response,
            Err(ureq::Error::StatusCode(404)) => return Ok(None),
            Err(error @ ureq::Error::StatusCode(_)) => return Err(io::Error::other(error)),
            Err(error) => {
                return Err(io::Error::other(
                    server.failure.get_or_init(|| error.to_string()).clone(),
                ));
            }
        };
        let mut file = tempfile::tempfile()?;
        let mut body = response.into_body().into_reader().take(MAX_DOWNLOAD_BYTES);
        match io::copy(&mut body, &mut file)? {
            MAX_DOWNLOAD_BYTES => Err(io::Error::other("the file is larger than 8 GB")),
            _ => Ok(Some(file)),
        }
    }
}

impl Search {
    /// The `executable` or `debuginfo` of a build id, from an earlier download or from the first
    /// server whose answer passes `check`. Failures are added to `refused`.
    pub(super) fn fetch(
        &self,
        id: &str,
        kind: &str,
        check: impl Fn(&File) -> io::Result<Elf>,
        refused: &mut Vec<String>,
    ) -> Option<Elf> {
        if self.debuginfod.servers.is_empty() {
            return None;
        }
        let resource = format!("buildid/{id}/{kind}");
        let earlier = self.cache().ok().and_then(|cache| cache.find(&resource));
        if let Some(elf) = earlier.and_then(|(_, file)| check(&file).ok()) {
            return Some(elf);
        }
        let _span = tracing::info_span!("report.debuginfod").entered();
        for server in &self.debuginfod.servers {
            let download = self.debuginfod.download(server, &resource);
            match download.and_then(|file| file.as_ref().map(&check).transpose()) {
                Ok(Some(elf)) => {
                    if let Ok(cache) = self.cache()
                        && let Ok(digest) = cache.keep_bytes(&elf.bytes)
                    {
                        cache.remember(&resource, digest);
                    }
                    return Some(elf);
                }
                Ok(None) => {}
                Err(error) => refused.push(format!("{}: {error}", server.url)),
            }
        }
        None
    }
}
