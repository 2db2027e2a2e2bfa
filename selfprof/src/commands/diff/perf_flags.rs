//! The flags of `perf diff`.

use selfprof_core::analysis::diff::Compute;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "As in perf")]
pub struct PerfFlags {
    /// Sort by delta (of share), delta-abs, ratio or wdiff:W1,W2 (new*W2 - old*W1) in place of the
    /// change of cost; or compare the cycles of basic blocks, from branch stacks
    #[arg(short, long, value_name = "METHOD")]
    pub compute: Option<Compute>,
    /// Leave out the rows that the old side lacks
    #[arg(short, long)]
    pub baseline_only: bool,
    /// Show costs as exact periods
    #[arg(short, long)]
    pub period: bool,
    #[arg(long, hide = true)]
    stdio: bool,
}
