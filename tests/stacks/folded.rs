//! Records a workload and checks its folded stacks.

use crate::support::{Run, Scratch};

pub const FRAME_POINTERS: &str = "-fno-omit-frame-pointer";

/// A folder with `./stacks` in it.
pub fn built(flags: &str) -> Scratch {
    built_with("cc", flags)
}

pub fn built_with(compiler: &str, flags: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.build_with(compiler, "stacks/workloads/stacks.c", "stacks", flags);
    scratch
}

/// Each stack as `;outermost;...;innermost;`, with its samples.
#[derive(Clone)]
pub struct Stacks {
    stacks: Vec<(String, u64)>,
    text: String,
}

impl Stacks {
    /// Samples the user code of `./stacks ARGUMENTS`, with no more of a stack than its copy.
    pub fn of(scratch: &Scratch, arguments: &str) -> Self {
        Self::record(
            scratch,
            &format!("--no-complete-stacks -e cpu-clock:u -- ./stacks {arguments}"),
        )
    }

    pub fn record(scratch: &Scratch, arguments: &str) -> Self {
        scratch.selfprof(&format!("record -F 2000 {arguments}")).succeed();
        Self::read(scratch)
    }

    pub fn read(scratch: &Scratch) -> Self {
        let text = scratch.selfprof("export --format folded -o -").succeed().stdout;
        let stacks = text.lines().map(|line| {
            // Go's symbol table adds this to functions in assembly, and its own table does not.
            let line = line.replace(".abi0", "");
            let (stack, samples) = line.rsplit_once(' ').unwrap();
            (format!("{};", &stack[stack.find(';').unwrap()..]), samples.parse().unwrap())
        });
        Self { stacks: stacks.collect(), text }
    }

    /// Only the stacks that hold `frames`, of which there must be some.
    #[track_caller]
    pub fn with(mut self, frames: &str) -> Self {
        self.stacks.retain(|(stack, _)| holds(stack, frames));
        assert!(self.samples(|_| true) >= 10, "too few samples in {frames}:\n{}", self.text);
        self
    }

    /// The percentage of the samples in which a frame's name holds `text`.
    pub fn share(&self, text: &str) -> f64 {
        100.0 * self.samples(|stack| stack.contains(text)) as f64 / self.samples(|_| true) as f64
    }

    fn samples(&self, wanted: impl Fn(&str) -> bool) -> u64 {
        self.stacks.iter().filter(|(stack, _)| wanted(stack)).map(|(_, samples)| samples).sum()
    }

    /// At least `percent` of the samples are whole and hold `frames`.
    #[track_caller]
    pub fn mostly_whole(&self, percent: u64, frames: &str) {
        let good = self.samples(|stack| !is_cut(stack) && holds(stack, frames));
        let all = self.samples(|_| true);
        assert!(
            all >= 10 && good * 100 >= all * percent,
            "{good} of {all} are whole with {frames}:\n{}",
            self.text
        );
    }

    #[track_caller]
    pub fn whole(&self, frames: &str) {
        self.mostly_whole(100, frames);
    }

    /// Every stack is marked as cut, and goes on with `frames`.
    #[track_caller]
    pub fn cut_above(&self, frames: &str) {
        let frames = format!("[truncated];{frames}");
        assert_eq!(self.samples(|stack| !holds(stack, &frames)), 0, "{frames}:\n{}", self.text);
    }

    /// Wherever `callee` has a caller, it is one of `callers`.
    #[track_caller]
    pub fn only_called_by(&self, callee: &str, callers: &[&str]) {
        for (stack, _) in &self.stacks {
            let frames: Vec<_> = stack.split(';').collect();
            for pair in frames.windows(2).filter(|pair| pair[1] == callee) {
                assert!(pair[0] == "[truncated]" || callers.contains(&pair[0]), "{stack}");
            }
        }
    }
}

fn is_cut(stack: &str) -> bool {
    stack.starts_with(";[truncated];")
}

/// `frames` are in a row, except that `*` stands for any one frame.
fn holds(stack: &str, frames: &str) -> bool {
    let (stack, frames): (Vec<_>, Vec<_>) =
        (stack.split(';').collect(), frames.split(';').collect());
    let matches = |(frame, wanted): (&&str, &&str)| *wanted == "*" || frame == wanted;
    stack.windows(frames.len()).any(|window| window.iter().zip(&frames).all(matches))
}

/// The report counts cut stacks, and its warnings give the `cause`.
#[track_caller]
pub fn assert_cut_is_reported(scratch: &Scratch, cause: &str) {
    let report = scratch.report("");
    assert!(report["quality"]["truncated_stacks"].as_u64().unwrap() >= 10, "{report:#}");
    assert!(report["warnings"].to_string().contains(cause), "{:#}", report["warnings"]);
}
