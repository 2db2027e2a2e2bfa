//! Which of the newer attributes this kernel knows. They are tried, since distributions put new
//! features into kernels with old version numbers.

use super::EventSpec;
use crate::event::{Attr, AttrFlags as F, ReadFormat, SampleType};
use crate::sys::{PerfEvent, Watched};

/// Whether an event that counts nothing opens, but not once it is changed so.
fn is_unknown(change: impl Fn(&mut Attr)) -> bool {
    let open = |attr: &Attr| PerfEvent::open(&attr.to_bytes(), &Watched::Thread(0), None, None);
    let plain = EventSpec::dummy().attr;
    let mut changed = plain;
    change(&mut changed);
    open(&changed).is_err_and(|error| error.raw_os_error() == Some(libc::EINVAL))
        && open(&plain).is_ok()
}

/// Takes out what the kernel does not know and a recording can do without. Says if there was any.
pub(super) fn drop_unknown(attr: &mut Attr) -> bool {
    let asked = *attr;
    if attr.read_format.contains(ReadFormat::LOST)
        && is_unknown(|tried| tried.read_format |= ReadFormat::LOST)
    {
        attr.read_format -= ReadFormat::LOST;
    }
    // The recorder then reads build ids from the files, and code that the kernel makes has no names.
    for flag in [F::BUILD_ID, F::KSYMBOL] {
        if attr.flags.contains(flag) && is_unknown(|tried| tried.flags |= flag) {
            attr.flags -= flag;
        }
    }
    *attr != asked
}

/// What `attr` cannot do without, and the kernel lacks.
pub(super) fn lack(attr: &Attr) -> Option<&'static str> {
    let lacks = |flags| attr.flags.contains(flags) && is_unknown(|tried| tried.flags |= flags);
    let reads_in_new_threads = |tried: &mut Attr| {
        tried.flags |= F::INHERIT;
        tried.sample_type |= SampleType::READ | SampleType::TID;
    };
    if lacks(F::INHERIT | F::INHERIT_THREAD) {
        Some("this kernel cannot follow threads without child processes, as Linux 5.13 can")
    } else if lacks(F::REMOVE_ON_EXEC) {
        Some("this kernel cannot end a breakpoint with its program, as Linux 5.13 can; run as root")
    } else if attr.flags.contains(F::INHERIT)
        && attr.sample_type.contains(SampleType::READ)
        && is_unknown(reads_in_new_threads)
    {
        Some(
            "this kernel's `:S` cannot follow new threads, as that of Linux 6.12 can; use -t or -a",
        )
    } else {
        None
    }
}
