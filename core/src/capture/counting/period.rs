//! The steps in time that all counting takes: the delay, the start, and the duration.

use std::time::{Duration, Instant};

use crate::capture::{Ending, Error, Options};

/// Waits out the delay, if there is one, and then calls `enable`; without one, counting has been on
/// since `started`. Then waits out the duration. Returns why it ended and when counting began.
pub(super) fn count_until_end<Counting>(
    options: &Options,
    mut started: Instant,
    counting: &mut Counting,
    enable: impl FnOnce(&mut Counting) -> Result<(), Error>,
    mut wait_until: impl FnMut(&Counting, Option<Instant>) -> Result<Ending, Error>,
) -> Result<(Ending, Instant), Error> {
    let after = |time: Duration| Instant::now().checked_add(time);
    let mut ending = Ending::TimeUp;
    if !options.delay.is_zero() {
        ending = wait_until(counting, after(options.delay))?;
        started = Instant::now();
        enable(counting)?;
    }
    if ending == Ending::TimeUp {
        ending = wait_until(counting, options.duration.and_then(after))?;
    }
    Ok((ending, started))
}
