//! A client of debuginfod servers, configured as elfutils' own is.

mod server;
mod settings;

use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::{Duration, UNIX_EPOCH};

use server::Server;
pub(crate) use settings::Settings;

use super::folder::Folder;
use super::search::Search;
use super::{Elf, open_regular};

pub(super) struct Debuginfod {
    servers: Vec<Server>,
    agent: OnceLock<ureq::Agent>,
}

impl Debuginfod {
    pub fn new(urls: &[String]) -> Self {
        // Words such as `ima:enforcing` state a policy for signatures.
        let urls = urls.iter().filter(|word| !word.starts_with("ima:"));
        Self { servers: urls.map(|url| Server::new(url)).collect(), agent: OnceLock::new() }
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
        let Debuginfod { servers, agent } = &self.debuginfod;
        let settings = &self.options.debuginfod;
        if servers.is_empty() {
            return None;
        }
        let resource = format!("buildid/{id}/{kind}");
        let own = self.cache().ok().and_then(|cache| Some(cache.find(&resource)?.1));
        let shared = settings.shared_cache.as_ref().map(|folder| folder.join(id).join(kind));
        let mut earlier = own.into_iter().chain(shared.and_then(|path| open_regular(&path).ok()));
        if let Some(elf) = earlier.find_map(|file| check(&file).ok()) {
            return Some(elf);
        }
        let _span = tracing::info_span!("report.debuginfod").entered();
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        for server in servers {
            let miss = format!("{}/{resource} was missing", server.url);
            let missed = self.cache().ok().and_then(|cache| cache.recall(&miss)?.parse().ok());
            let age = missed.and_then(|second| now.checked_sub(Duration::from_secs(second)));
            if age.is_some_and(|age| age < settings.miss_time()) {
                continue;
            }
            let agent = agent.get_or_init(|| server::agent(settings));
            let download = server.download(agent, settings, &resource);
            match download.and_then(|file| file.as_ref().map(&check).transpose()) {
                Ok(Some(elf)) => {
                    // A copy only saves the next download.
                    let _ = self.keep_download(id, kind, &resource, &elf);
                    return Some(elf);
                }
                Ok(None) => self.cache().iter().for_each(|to| to.remember(&miss, now.as_secs())),
                Err(error) => refused.push(format!("{}: {error}", server.url)),
            }
        }
        None
    }

    fn keep_download(&self, id: &str, kind: &str, resource: &str, elf: &Elf) -> io::Result<()> {
        let settings = &self.options.debuginfod;
        match settings.shared_cache.as_ref().filter(|_| settings.fills_shared_cache) {
            Some(folder) => Folder::at(&folder.join(id), self.options.invoking_user)?
                .write(|file| file.write_all(&elf.bytes).map(|()| kind))
                .map(drop),
            None => {
                let cache = self.cache()?;
                cache.keep_bytes(&elf.bytes).map(|digest| cache.remember(resource, digest))
            }
        }
    }
}
