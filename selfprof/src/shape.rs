//! The flags that shape stacks, which every view of them takes.

use selfprof_core::load::{Pattern, Shape};

use crate::calls::CallArgs;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Shaping stacks")]
pub struct ShapeArgs {
    /// Only samples whose stack has such a frame. A pattern is a regular expression on a function's
    /// name, its source file or its binary
    #[arg(long, value_name = "PATTERN")]
    focus: Vec<Pattern>,
    /// No samples whose stack has such a frame
    #[arg(long, value_name = "PATTERN")]
    ignore: Vec<Pattern>,
    /// Take such frames out; their own time goes to their caller
    #[arg(long, value_name = "PATTERN")]
    hide: Vec<Pattern>,
    /// Hide all but the program's own code, or all but what matches
    #[arg(long, value_name = "PATTERN", num_args = 0..=1, require_equals = true)]
    own: Option<Vec<Pattern>>,
    /// Let a function stand once in a stack
    #[arg(long)]
    fold_recursion: bool,
    #[command(flatten)]
    pub weight: crate::weight::WeightArgs,
    /// Fold no frames of start-up code, standard libraries and executors
    #[arg(long)]
    all_frames: bool,
    #[command(flatten)]
    pub calls: CallArgs,
}

impl ShapeArgs {
    pub fn chooses_samples(&self) -> bool {
        !self.focus.is_empty() || !self.ignore.is_empty() || self.calls.during.is_some()
    }

    pub fn shape(&self) -> Shape {
        let shape = self.focus.iter().cloned().fold(Shape::default(), Shape::focus);
        let shape = self.ignore.iter().cloned().fold(shape, Shape::ignore);
        let shape = self.hide.iter().cloned().fold(shape, Shape::hide);
        let shape = match self.own.as_deref() {
            None => shape,
            Some([]) => shape.own(None),
            Some(patterns) => patterns.iter().cloned().map(Some).fold(shape, Shape::own),
        };
        if self.fold_recursion { shape.fold_recursion() } else { shape }
    }

    /// Whether a view for people may leave out the frames by which a wait was made.
    pub fn charges_waits(&self) -> bool {
        !self.all_frames
    }

    /// What a view for people does to the loaded profile: it folds runtime frames, but for those
    /// that the user has asked about. `None` if they are all to be shown.
    pub fn folding(&self) -> Option<Shape> {
        let spared = self.focus.iter().cloned();
        (!self.all_frames && self.own.is_none())
            .then(|| spared.fold(Shape::default().fold_runtime(), Shape::spare))
    }
}
