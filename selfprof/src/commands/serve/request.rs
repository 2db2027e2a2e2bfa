//! What a request asks for, and whether it may. Nothing in it names a target, a file or a command.

use std::net::IpAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use subtle::ConstantTimeEq;

pub const MAX_REQUEST_BYTES: usize = 8 << 10;
const MAX_HEADERS: usize = 64;
/// As in Go.
const DEFAULT_SECONDS: u64 = 30;

/// What requests are held to.
pub struct Rules {
    pub token: Option<Vec<u8>>,
    /// Whether the server listens on loopback, which any web page can make a browser reach.
    pub is_local: bool,
    pub max_seconds: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Wanted {
    Index,
    Profile(Duration),
    Heap,
}

/// An HTTP status, and a sentence with the cause and the remedy.
#[derive(Debug, PartialEq, Eq)]
pub struct Refusal(pub u16, pub String);

fn refuse<T>(status: u16, why: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal(status, why.into()))
}

impl Rules {
    /// Reads the bytes that have come so far; `None` if more must follow.
    pub fn judge(&self, bytes: &[u8]) -> Result<Option<Wanted>, Refusal> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes[..bytes.len().min(MAX_REQUEST_BYTES)]) {
            Ok(httparse::Status::Complete(_)) => {}
            Ok(httparse::Status::Partial) if bytes.len() < MAX_REQUEST_BYTES => return Ok(None),
            Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
                return refuse(431, "a request may have 8 kB and 64 headers; send less");
            }
            Err(cause) => return refuse(400, format!("{cause}; send plain HTTP/1.1, without TLS")),
        }
        let header = |name: &'static str| {
            let named =
                request.headers.iter().filter(move |one| one.name.eq_ignore_ascii_case(name));
            named.map(|one| one.value.trim_ascii())
        };
        if self.is_local && !(header("Host").count() == 1 && header("Host").all(is_local_name)) {
            return refuse(403, "Host must be localhost or a loopback address, such as 127.0.0.1");
        }
        let is_typed_in = |site: &[u8]| site == b"none" || site == b"same-origin";
        if header("Origin").next().is_some() || !header("Sec-Fetch-Site").all(is_typed_in) {
            return refuse(403, "web pages may not ask for profiles; use `go tool pprof` or curl");
        }
        if let Some(token) = &self.token
            && !header("Authorization").filter_map(offered_token).any(|own| own.ct_eq(token).into())
        {
            let how = "send `Authorization: Bearer TOKEN`, or use http://pprof:TOKEN@HOST:PORT/…";
            return refuse(401, format!("the token is missing or wrong; {how}"));
        }
        if request.method != Some("GET") {
            return refuse(405, "only GET is answered");
        }
        if header("Transfer-Encoding").next().is_some()
            || header("Content-Length").any(|length| length != b"0")
        {
            return refuse(413, "a request may have no body");
        }
        self.route(request.path.unwrap_or_default()).map(Some)
    }

    /// Other parameters than `seconds` are ignored, as Go ignores those that it does not know.
    fn route(&self, target: &str) -> Result<Wanted, Refusal> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let seconds: Vec<_> =
            query.split('&').filter_map(|pair| pair.strip_prefix("seconds=")).collect();
        let most = self.max_seconds;
        match (path, &seconds[..]) {
            ("/" | "/debug/pprof" | "/debug/pprof/", _) => Ok(Wanted::Index),
            ("/debug/pprof/profile", []) => {
                Ok(Wanted::Profile(Duration::from_secs(DEFAULT_SECONDS.min(most))))
            }
            ("/debug/pprof/profile", [text]) => match text.parse() {
                Ok(seconds @ 1..) if seconds <= most => {
                    Ok(Wanted::Profile(Duration::from_secs(seconds)))
                }
                _ => refuse(
                    400,
                    format!(
                        "seconds must be a whole number from 1 to {most}, which --max-seconds sets"
                    ),
                ),
            },
            ("/debug/pprof/profile", _) => refuse(400, "seconds is given twice"),
            ("/debug/pprof/heap", []) => Ok(Wanted::Heap),
            ("/debug/pprof/heap", _) => {
                refuse(400, "the heap is that of one moment; leave out seconds")
            }
            _ => refuse(404, "there are only /debug/pprof/profile?seconds=N and /debug/pprof/heap"),
        }
    }
}

/// Any other name may be one that a web page has pointed at this machine.
fn is_local_name(host: &[u8]) -> bool {
    let Ok(host) = str::from_utf8(host) else { return false };
    let is_port = |text: &str| text.parse::<u16>().is_ok();
    let name =
        host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |(name, _)| name);
    let address = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(name);
    name.eq_ignore_ascii_case("localhost")
        || address.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

/// `go tool pprof` can send no header of its own, but makes one of a password in the address.
fn offered_token(authorization: &[u8]) -> Option<Vec<u8>> {
    let (scheme, credentials) = str::from_utf8(authorization).ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(credentials.trim().into()),
        "basic" => {
            let pair = BASE64_STANDARD.decode(credentials.trim()).ok()?;
            Some(pair.splitn(2, |byte| *byte == b':').nth(1)?.into())
        }
        _ => None,
    }
}
