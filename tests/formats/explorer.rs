//! `report --tui`, key by key.

use super::recorded_calls;
use super::terminal::Terminal;
use crate::support::{Run, have, perf_events};

#[test]
fn keys_lead_to_every_page() {
    if !perf_events() {
        return;
    }
    let scratch = recorded_calls("-e cpu-clock:u,page-faults/period=1/u");
    assert!(scratch.selfprof("report --tui").fail(2).contains("needs a terminal"));
    if !have("tmux") {
        return;
    }
    let terminal = Terminal::run(&scratch, "selfprof report --tui");
    terminal.shows("leaf  (calls)");
    let callers = terminal.press("Enter").shows("called by:");
    assert!(callers.contains("recurse  (calls)") && callers.contains("left  (calls)"), "{callers}");
    terminal.press("BSpace / h o s t Enter a").shows("host in calls");
    terminal.shows("void host(void)");
    assert!(terminal.press("t").shows("▾ main").contains("recurse"));
    assert!(
        !terminal.press("/ m a i n Space Space c a Enter Left").shows("▸ main").contains("recurse")
    );
    let tree = terminal.press("Right").shows("runtime frames]");
    assert!(!tree.contains("__libc_start_main"), "{tree}");
    terminal.press("A").shows("__libc_start_main");
    let focused = terminal.press("A / r e c u r s e Enter F").shows("focus on recurse (u undoes)");
    assert!(focused.contains("leaf") && !focused.contains("host"), "{focused}");
    assert!(!terminal.press("H").shows("hiding recurse").contains("recurse  calls.c"));
    terminal.press("u u").shows("host");
    terminal.press("T").shows("all threads");
    terminal.press("Down Enter").shows("thread ");
    terminal.press("f e").shows("page-faults");
    terminal.press("?").shows("choose a thread");
    terminal.press("q").shows("ended with 0");
}
