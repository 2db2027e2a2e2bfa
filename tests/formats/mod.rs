//! Other tools' formats, the explorer, and the command's habits.
