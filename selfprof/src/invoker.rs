//! Under sudo, doing as the invoking user what needs no privilege.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::fchown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::unistd::{Uid, User, geteuid};

/// The user who ran sudo, if that is how this process became root.
pub fn invoker() -> Option<User> {
    let uid = Uid::from_raw(std::env::var("SUDO_UID").ok()?.parse().ok()?);
    User::from_uid(uid).ok()?.filter(|_| geteuid().is_root() && !uid.is_root())
}

/// A command that runs as that user, with what sudo took from the environment; else a plain one.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    if let Some(user) = invoker() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        command.env("HOME", &user.dir).env("USER", &user.name).env("LOGNAME", &user.name);
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders = [user.dir.join(".cargo/bin")].into_iter().chain(std::env::split_paths(&path));
        command.env("PATH", std::env::join_paths(folders).unwrap_or(path.clone()));
        let session = format!("/run/user/{}", user.uid);
        if Path::new(&session).is_dir() {
            command.env("XDG_RUNTIME_DIR", session);
        }
    }
    command
}

/// Gives that user a file that this process has just made.
pub fn hand_over(file: &File) {
    if let Some(user) = invoker() {
        // Some file systems have no owners; the file is still worth making.
        let _ = fchown(file, Some(user.uid.as_raw()), Some(user.gid.as_raw()));
    }
}
