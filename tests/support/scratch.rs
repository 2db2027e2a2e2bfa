//! A folder in which one test builds workloads and runs selfprof, as root or as an ordinary user.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::{Run, is_root};

const NOBODY: u32 = 65534;
const BINARY: &str = env!("CARGO_BIN_EXE_selfprof");
const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// Whoever runs the tests; root in CI.
    Current,
    /// `nobody` if root runs the tests.
    Ordinary,
}

impl User {
    /// An ordinary user, and root if the tests run as root.
    pub fn both() -> Vec<Self> {
        if is_root() { vec![Self::Current, Self::Ordinary] } else { vec![Self::Ordinary] }
    }
}

/// It is the working folder, the home folder and the cache's parent for all that it starts.
pub struct Scratch {
    folder: tempfile::TempDir,
    uid: Option<u32>,
    binary: PathBuf,
    /// A program that starts every other.
    launcher: Option<PathBuf>,
}

impl Scratch {
    pub fn new() -> Self {
        Self::of(User::Current)
    }

    pub fn of(user: User) -> Self {
        let folder = tempfile::Builder::new().prefix("selfprof-test-").tempdir().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let uid = (user == User::Ordinary && nix::unistd::geteuid().is_root()).then_some(NOBODY);
        let mut binary = PathBuf::from(BINARY);
        if uid.is_some() {
            chown(&folder, uid, uid).unwrap();
            // The build folder may be closed to others. A file that this process wrote could still
            // be open in another test's child, and so fail to run; hence `cp`.
            binary = folder.path().join("selfprof");
            fs::hard_link(BINARY, &binary)
                .unwrap_or_else(|_| drop(Command::new("cp").arg(BINARY).arg(&binary).succeed()));
        }
        Self { folder, uid, binary, launcher: None }
    }

    /// From now on its programs are refused perf events, as in a container.
    pub fn without_perf_events(self) -> Self {
        let launcher = self.build("support/without_perf_events.c", "without-perf-events", "");
        Self { launcher: Some(launcher), ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The selfprof binary, where this folder's user can run it.
    pub fn binary(&self) -> &Path {
        &self.binary
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        chown(self.path(name), self.uid, self.uid).unwrap();
        self.path(name)
    }

    /// Any program, run by this folder's user.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command =
            Command::new(self.launcher.as_deref().map_or(program.as_ref(), AsRef::as_ref));
        command.args(self.launcher.as_ref().map(|_| program));
        command.current_dir(&self.folder).env("HOME", self.folder.path());
        command.env("SELFPROF_CACHE", self.path("cache"));
        for name in ["COLUMNS", "DEBUGINFOD_URLS", "SUDO_UID", "SUDO_GID", "XDG_CACHE_HOME"] {
            command.env_remove(name);
        }
        if let Some(uid) = self.uid {
            command.uid(uid).gid(uid);
        }
        command
    }

    /// Lets `command` use the real home's Rust, and build in its own folder.
    pub fn lend_rust(&self, command: &mut Command) {
        let home = std::env::home_dir().unwrap_or_default();
        let rustup = std::env::var_os("RUSTUP_HOME").map_or(home.join(".rustup"), Into::into);
        command.env("RUSTUP_HOME", rustup).env_remove("CARGO_TARGET_DIR");
    }

    /// selfprof with arguments split as a shell would.
    pub fn selfprof(&self, arguments: &str) -> Command {
        let mut command = self.command(&self.binary);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    /// A shell script, in which `selfprof` is the binary under test.
    pub fn shell(&self, script: &str) -> Command {
        let folder = self.binary.parent().unwrap().display();
        let mut command = self.command("bash");
        command.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
        command.args(["-ec", script]);
        command
    }

    /// `selfprof report --format json` with more arguments.
    #[track_caller]
    pub fn report(&self, arguments: &str) -> Value {
        self.selfprof(&format!("report --format json {arguments}")).json()
    }

    /// Copies `source`, a path below `tests/`, here and builds it as `./name`: optimised, with debug
    /// information, and without frame pointers unless `flags` asks for them. The extension chooses
    /// among C, C++ and Rust; C and C++ can include `spin.h`.
    #[track_caller]
    pub fn build(&self, source: &str, name: &str, flags: &str) -> PathBuf {
        let compiler = match source.rsplit_once('.').unwrap().1 {
            "c" => "cc",
            "cpp" => "c++",
            _ => "rustc",
        };
        self.build_with(compiler, source, name, flags)
    }

    #[track_caller]
    pub fn build_with(&self, compiler: &str, source: &str, name: &str, flags: &str) -> PathBuf {
        let copy = |source: &str| {
            let name = source.rsplit('/').next().unwrap();
            self.write(name, fs::read(Path::new(TESTS).join(source)).unwrap())
        };
        let defaults: &[&str] = match compiler {
            "rustc" => &["-O", "-g", "--edition=2024"],
            _ => &["-O2", "-g", "-fomit-frame-pointer", "-pthread"],
        };
        if !self.path("spin.h").exists() {
            copy("workloads/spin.h");
        }
        let mut command = Command::new(compiler);
        command.current_dir(&self.folder).args(defaults).arg(copy(source)).args(["-o", name]);
        command.args(shlex::split(flags).unwrap()).succeed();
        chown(self.path(name), self.uid, self.uid).unwrap();
        self.path(name)
    }
}
