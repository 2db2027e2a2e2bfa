//! Records this process's phases when a supervisor asks for them.

pub fn around<T>(work: impl FnOnce() -> T) -> T {
    work()
}
