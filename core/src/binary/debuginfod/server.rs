//! Downloading from one server.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use ureq::tls::{RootCerts, TlsConfig};

use super::Settings;

const CONNECT_TIME: Duration = Duration::from_secs(5);
/// A server must deliver this much within the timeout.
const FIRST_BYTES: u64 = 100 << 10;

pub(super) struct Server {
    pub url: String,
    /// Once a server cannot be reached or stalls, no other binary waits for it.
    failure: OnceLock<String>,
}

pub(super) fn agent(settings: &Settings) -> ureq::Agent {
    let connect = settings.timeout.map(|timeout| timeout.min(CONNECT_TIME));
    // Its successor adds post-quantum key exchange, and over a minute to every build.
    #[allow(deprecated)]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_resolve(connect)
        .timeout_connect(connect)
        .timeout_recv_response(settings.timeout)
        .timeout_per_read(settings.timeout)
        .timeout_global(settings.max_time);
    config.build().into()
}

impl Server {
    pub fn new(url: &str) -> Self {
        Self { url: url.trim_end_matches('/').into(), failure: OnceLock::new() }
    }

    /// `None` if the server does not have it.
    pub fn download(
        &self,
        agent: &ureq::Agent,
        settings: &Settings,
        resource: &str,
    ) -> io::Result<Option<File>> {
        if let Some(failure) = self.failure.get() {
            return Err(io::Error::other(failure.clone()));
        }
        let url = format!("{}/{resource}", self.url);
        if let Some(path) = url.strip_prefix("file://") {
            return Ok(crate::binary::open_regular(path.as_ref()).ok());
        }
        let headers = settings.headers_file.as_ref().map(std::fs::read_to_string).transpose();
        let headers = headers
            .map_err(|why| io::Error::other(format!("DEBUGINFOD_HEADERS_FILE: {why}")))?
            .unwrap_or_default();
        let mut retries = settings.retries;
        loop {
            let headers = headers.lines().filter_map(|line| line.split_once(':'));
            let request = headers.fold(agent.get(&url), |request, (name, value)| {
                request.header(name.trim(), value.trim())
            });
            let began = Instant::now();
            return match request.call() {
                Ok(response) => self.receive(response.into_body(), settings, began).map(Some),
                Err(ureq::Error::StatusCode(404)) => Ok(None),
                Err(ureq::Error::StatusCode(500..)) if retries > 0 => {
                    retries -= 1;
                    continue;
                }
                Err(error @ ureq::Error::StatusCode(_)) => Err(io::Error::other(error)),
                Err(error) => Err(self.give_up(error)),
            };
        }
    }

    fn receive(&self, body: ureq::Body, settings: &Settings, began: Instant) -> io::Result<File> {
        let limit = settings.max_bytes;
        let too_large = || {
            io::Error::other(format!("the file is larger than {limit} bytes (DEBUGINFOD_MAXSIZE)"))
        };
        if body.content_length().is_some_and(|length| length > limit) {
            return Err(too_large());
        }
        let (mut reader, mut file) = (body.into_reader(), tempfile::tempfile()?);
        let mut buffer = vec![0; 1 << 16];
        let mut received = 0;
        loop {
            let length = reader.read(&mut buffer).map_err(|error| self.give_up(error))?;
            received += length as u64;
            if length == 0 {
                return Ok(file);
            } else if received > limit {
                return Err(too_large());
            } else if received < FIRST_BYTES
                && settings.timeout.is_some_and(|timeout| began.elapsed() > timeout)
            {
                return Err(self.give_up("it sent less than 100 kB within DEBUGINFOD_TIMEOUT"));
            }
            file.write_all(&buffer[..length])?;
        }
    }

    fn give_up(&self, why: impl ToString) -> io::Error {
        io::Error::other(self.failure.get_or_init(|| why.to_string()).clone())
    }
}
