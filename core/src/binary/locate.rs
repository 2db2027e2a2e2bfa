//! Finding the file that a recording means. A path alone proves nothing: the evidence is the hash
//! that the recorder noted, else the build id, else the inode on the machine that recorded.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use super::keep::{Kept, build_subject};
use super::search::Search;
use super::{Binary, Digest, Elf, Missing, ModuleKey, ModuleKind, Part, open_regular, under, vdso};
use crate::event::Inode;

/// How a place came to be tried.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// The user, or the maker of an archive, put the file there for this recording.
    Chosen,
    /// It has the recorded path, or is filed under the build id.
    Guessed,
}

impl Search {
    pub(super) fn locate(
        self: &Arc<Self>,
        key: &ModuleKey,
        kept: Option<&Kept>,
    ) -> Result<Binary, Missing> {
        if !matches!(key.kind, ModuleKind::File | ModuleKind::Vdso | ModuleKind::Kernel { .. }) {
            return Err(Missing::new("it is not a file"));
        }
        if let Some(why) = kept.and_then(|kept| kept.refusal.as_ref()) {
            return Err(Missing::new(why));
        }
        let digest = kept.and_then(|kept| kept.digest);
        let mut refused = Vec::new();
        let carried = kept.and_then(Kept::carried).map(|elf| (elf, None));
        let Some((elf, found_at)) = carried.or_else(|| self.find_code(key, digest, &mut refused))
        else {
            return Err(self.explain(key, digest, &refused));
        };
        let mut binary = Binary::new(elf, key, self);
        let own_time = || found_at.as_ref()?.metadata().ok()?.modified().ok();
        binary.built = kept.and_then(Kept::built).or_else(own_time);
        (binary.found_at, binary.digest) = (found_at, digest);
        Ok(binary)
    }

    fn find_code(
        &self,
        key: &ModuleKey,
        digest: Option<Digest>,
        refused: &mut Vec<String>,
    ) -> Option<(Elf, Option<PathBuf>)> {
        let cached = |file: Option<File>| Some((Elf::map(&file?).ok()?, None));
        if let Some(found) = cached(digest.and_then(|digest| self.cache().ok()?.get(digest))) {
            return Some(found);
        }
        if key.kind == ModuleKind::Vdso
            && let Some(elf) = self.own_vdso(key, digest)
        {
            return Some((elf, None));
        }
        for (path, place) in self.code_places(key) {
            match open_regular(&path).and_then(|file| self.check(key, digest, &file, place)) {
                Ok(elf) => return Some((elf, Some(path))),
                Err(error) if is_absent(&error) && Some(&path) != self.options.vmlinux.as_ref() => {
                }
                Err(why) => refused.push(format!("{}: {why}", path.display())),
            }
        }
        let id = key.build_id?.to_string();
        if digest.is_none()
            && let Ok(cache) = self.cache()
            && let Some(found) =
                cached(build_subject(key).and_then(|subject| Some(cache.find(&subject)?.1)))
        {
            return Some(found);
        }
        let check = |file: &File| self.check(key, digest, file, Place::Guessed);
        let kind = if key.is_kernel() { "debuginfo" } else { "executable" };
        Some((self.fetch(&id, kind, check, refused)?, None))
    }

    fn code_places(&self, key: &ModuleKey) -> Vec<(PathBuf, Place)> {
        let path = key.file_path();
        let mut chosen = Vec::from_iter(self.unpacked(key, Part::Code));
        let mut guessed = Vec::new();
        if let ModuleKind::Kernel { .. } = key.kind {
            chosen.splice(..0, self.options.vmlinux.clone());
            if let (Some(release), Some(_)) = (&self.options.origin.release, key.build_id) {
                let usual = [
                    format!("/usr/lib/debug/boot/vmlinux-{release}"),
                    format!("/usr/lib/debug/lib/modules/{release}/vmlinux"),
                    format!("/lib/modules/{release}/build/vmlinux"),
                    format!("/boot/vmlinux-{release}"),
                ];
                guessed.extend(usual.into_iter().flat_map(|path| self.rooted(path.into())));
            }
        } else if let Some(symfs) = &self.options.symfs {
            chosen.push(under(symfs, path));
            guessed.extend(
                path.file_name().filter(|_| key.build_id.is_some()).map(|name| symfs.join(name)),
            );
        }
        if path.is_absolute() {
            guessed.push(path.into());
        }
        if let Some(id) = key.build_id {
            // Older recordings pad short ids, and nothing says how long they were.
            let stated = id.as_bytes().len();
            let mut lengths = vec![stated];
            lengths.extend([20, 16, 8].into_iter().filter(|length| *length != stated));
            lengths.retain(|length| id.padded()[*length..].iter().all(|byte| *byte == 0));
            for length in lengths {
                let places = self.by_build_id(&hex::encode(&id.padded()[..length]));
                guessed.extend(places);
            }
        }
        let chosen = chosen.into_iter().map(|path| (path, Place::Chosen));
        chosen.chain(guessed.into_iter().map(|path| (path, Place::Guessed))).collect()
    }

    fn check(
        &self,
        key: &ModuleKey,
        digest: Option<Digest>,
        file: &File,
        place: Place,
    ) -> io::Result<Elf> {
        let refuse = |why: &str| Err(io::Error::other(why));
        let elf = Elf::map(file)?;
        let origin = &self.options.origin;
        if key.build_id.is_some() && elf.build_id != key.build_id {
            refuse("it is another build (its build id differs)")
        } else if !elf.has_code() {
            Err(io::ErrorKind::NotFound.into())
        } else if place == Place::Chosen && (key.build_id.is_some() || digest.is_none()) {
            Ok(elf)
        } else if let Some(digest) = digest {
            match self.digest_of(file)? == digest {
                true => Ok(elf),
                false => refuse("its contents differ from those that ran"),
            }
        } else if key.build_id.is_some() {
            Ok(elf)
        } else if origin.foreign && origin.release.is_some() || key.inode.is_none() {
            // A recording that perf did not finish names no machine, so its inodes decide.
            refuse("nothing shows that it is the file that ran, as no build id was recorded")
        } else if !key.inode.is_some_and(|inode| is_inode(file, inode))
            || origin.written.is_some_and(|written| modified_after(file, written))
        {
            refuse("it was replaced after it ran")
        } else {
            Ok(elf)
        }
    }

    fn own_vdso(&self, key: &ModuleKey, digest: Option<Digest>) -> Option<Elf> {
        vdso::own().ok().filter(|elf| match (digest, key.build_id) {
            (Some(digest), _) => Digest::of(&elf.bytes) == digest,
            (None, Some(id)) => elf.build_id == Some(id),
            (None, None) => !self.options.origin.foreign && key.path == *vdso::NATIVE_NAME,
        })
    }

    fn explain(&self, key: &ModuleKey, digest: Option<Digest>, refused: &[String]) -> Missing {
        let cause = match refused {
            [] => format!("{} was not found", key.file_path().display()),
            _ => refused.join("; "),
        };
        let id = key.build_id.map(|id| format!(" (build id {id})")).unwrap_or_default();
        let remedy = match digest.is_some() && !self.options.origin.foreign {
            true => "the cache has no copy, so record again or",
            false => "bring it with `selfprof archive`, or",
        };
        let remedy = format!("{remedy} pass --symfs a folder with the build that ran{id}");
        Missing::new(cause).with_remedy(&remedy)
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn modified_after(file: &File, time: std::time::SystemTime) -> bool {
    file.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|modified| modified > time)
}

/// Whether `file` is that inode. Devices are not compared, because overlayfs and btrfs tell `stat`
/// other ones than they tell perf events. A rebuilt file often gets its old number back, and then
/// only the generation differs. /proc states none, and `perf inject` writes 1 for each of its files.
pub(super) fn is_inode(file: &File, inode: Inode) -> bool {
    let mut generation: libc::c_long = 0;
    // SAFETY: the request writes at most one `long`.
    let asked = unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETVERSION, &mut generation) };
    file.metadata().is_ok_and(|metadata| metadata.ino() == inode.number)
        && (asked != 0 || inode.generation <= 1 || generation as u32 == inode.generation as u32)
}

pub(crate) fn inode_of(file: &File) -> Option<Inode> {
    let metadata = file.metadata().ok()?;
    let (major, minor) = (libc::major(metadata.dev()), libc::minor(metadata.dev()));
    Some(Inode { major, minor, number: metadata.ino(), generation: 0 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::binary::SearchOptions;
    use crate::event::BuildId;

    #[test]
    fn no_place_is_tried_twice() {
        let debug_folders = vec!["/debug".into()];
        let search = Search::new(SearchOptions { debug_folders, ..SearchOptions::nowhere() });
        for length in [8, 16, 20] {
            let build_id = BuildId::new(&[1; 20][..length]);
            let key = ModuleKey { build_id, ..ModuleKey::new(ModuleKind::File, "/program") };
            let places = search.code_places(&key);
            let distinct: hashbrown::HashSet<_> = places.iter().map(|(path, _)| path).collect();
            assert_eq!(distinct.len(), places.len(), "an id of {length} bytes");
        }
    }
}
