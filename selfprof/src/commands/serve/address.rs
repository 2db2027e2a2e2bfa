//! Where the server listens, and the token that guards it.

use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, ensure};

use crate::output::warn;

const MAX_TOKEN_BYTES: usize = 1024;

/// No name is looked up, so that what is loopback is plain from the text.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text);
    match port.parse() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) if text.starts_with(':') => {
            Err("name the address too: 127.0.0.1:PORT for this machine, or 0.0.0.0:PORT for all")
        }
        Err(_) => text
            .parse()
            .map_err(|_| "give an address and a port, as in 127.0.0.1:6060 or [::1]:6060"),
    }
}

pub fn read_token(path: &Path) -> anyhow::Result<Vec<u8>> {
    let name = path.display();
    let remedy = format!("make one with `(umask 077; openssl rand -hex 16 > {name})`");
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| {
        (&file).take(MAX_TOKEN_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        file.metadata()
    });
    let file = read.with_context(|| format!("cannot read the token in {name}"))?;
    let token = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    ensure!(!token.is_empty(), "{name} holds no token; {remedy}");
    ensure!(
        bytes.len() <= MAX_TOKEN_BYTES && token.iter().all(u8::is_ascii_graphic),
        "{name} must hold one word of at most {MAX_TOKEN_BYTES} ASCII characters; {remedy}"
    );
    if file.mode() & 0o004 != 0 {
        warn(format_args!("every user may read the token in {name}; run `chmod o-r {name}`"));
    }
    Ok(token.into())
}
