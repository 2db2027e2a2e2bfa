//! Answers. Each ends its connection.

use std::io::{self, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use super::request::Refusal;

/// How long a client has to take a whole profile.
const TIME_TO_READ: Duration = Duration::from_secs(20);

pub struct Reply(Vec<u8>);

impl Reply {
    pub fn profile(gzipped: &[u8]) -> Self {
        let headers = "Content-Type: application/octet-stream\r\n\
                       Content-Disposition: attachment; filename=\"profile.pb.gz\"\r\n";
        Self::new(200, headers, gzipped)
    }

    pub fn text(status: u16, text: &str) -> Self {
        // pprof shows the text of a refusal only if it has the second header.
        let headers = "Content-Type: text/plain; charset=utf-8\r\nX-Go-Pprof: 1\r\n";
        let more = match status {
            401 => "WWW-Authenticate: Bearer\r\nWWW-Authenticate: Basic realm=\"selfprof\"\r\n",
            405 => "Allow: GET\r\n",
            _ => "",
        };
        Self::new(status, &[headers, more].concat(), format!("{text}\n").as_bytes())
    }

    fn new(status: u16, headers: &str, body: &[u8]) -> Self {
        let reason =
            http::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason());
        let head = format!(
            "HTTP/1.1 {status} {}\r\n{headers}Content-Length: {}\r\nCache-Control: no-store\r\n\
             X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n",
            reason.unwrap_or_default(),
            body.len()
        );
        Self([head.as_bytes(), body].concat())
    }

    /// On a socket that does not block, it fails where it would have to wait.
    pub fn send(&self, mut client: &TcpStream) -> io::Result<()> {
        let deadline = Instant::now() + TIME_TO_READ;
        let mut rest = &self.0[..];
        while !rest.is_empty() {
            // A time of zero is an error too.
            client.set_write_timeout(Some(deadline.saturating_duration_since(Instant::now())))?;
            match client.write(rest) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                written => rest = &rest[written?..],
            }
        }
        client.shutdown(std::net::Shutdown::Write)
    }
}

impl From<Refusal> for Reply {
    fn from(Refusal(status, why): Refusal) -> Self {
        Self::text(status, &why)
    }
}
