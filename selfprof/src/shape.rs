//! The flags that shape stacks, which every view of them takes.

use selfprof_core::load::{Pattern, Shape};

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
    /// Let a function stand once in a stack
    #[arg(long)]
    fold_recursion: bool,
}

impl ShapeArgs {
    pub fn shape(&self) -> Shape {
        let shape = self.focus.iter().cloned().fold(Shape::default(), Shape::focus);
        let shape = self.ignore.iter().cloned().fold(shape, Shape::ignore);
        let shape = self.hide.iter().cloned().fold(shape, Shape::hide);
        if self.fold_recursion { shape.fold_recursion() } else { shape }
    }
}
