//! Putting selfprof's own words in the place of [habits](super::habits), before clap reads them.

use std::collections::VecDeque;
use std::ffi::OsString;

use clap::{Arg, Command};

use super::habits::{self, Meaning, Value};
use crate::output::{WrongUsage, tell};

/// Leaves the values of flags alone, and all from the workload's first word on.
pub fn translate(all: &Command, mut words: Vec<OsString>) -> Result<Vec<OsString>, WrongUsage> {
    let at = 1 + words
        .iter()
        .skip(1)
        .take_while(|word| word.as_encoded_bytes().starts_with(b"-"))
        .count();
    let Some(command) = words.get(at).and_then(|name| all.find_subcommand(name)) else {
        return Ok(words);
    };
    let takes_workload = command.get_positionals().any(Arg::is_trailing_var_arg_set);
    let mut rest = VecDeque::from(words.split_off(at + 1));
    while let Some(word) = rest.pop_front() {
        match word.to_str().and_then(Flag::of) {
            Some(flag) => words.extend(flag.translate(command, &mut rest)?),
            None => {
                let is_flag = word.as_encoded_bytes().starts_with(b"-");
                let ends_flags = word == "--" || takes_workload && !is_flag;
                words.push(word);
                if ends_flags {
                    break;
                }
            }
        }
    }
    words.extend(rest);
    Ok(words)
}

/// The first flag in a word.
struct Flag<'a> {
    word: &'a str,
    spelling: &'a str,
    /// A value, or after a letter perhaps more letters.
    attached: Option<&'a str>,
}

impl<'a> Flag<'a> {
    fn of(word: &'a str) -> Option<Self> {
        let length = match word.strip_prefix('-')?.as_bytes() {
            [b'-', _, ..] => word.find('=').unwrap_or(word.len()),
            [letter, ..] if letter.is_ascii_alphabetic() => 2,
            _ => return None,
        };
        let (spelling, rest) = word.split_at(length);
        let attached = (!rest.is_empty()).then(|| rest.strip_prefix('=').unwrap_or(rest));
        Some(Self { word, spelling, attached })
    }

    /// Takes its value from `rest`, or puts back there the letters that follow it.
    fn translate(
        &self,
        command: &Command,
        rest: &mut VecDeque<OsString>,
    ) -> Result<Vec<OsString>, WrongUsage> {
        let own = command.get_arguments().find(|own| match self.spelling.strip_prefix("--") {
            Some(long) => own.get_long() == Some(long),
            None => own.get_short().is_some_and(|letter| self.spelling.ends_with(letter)),
        });
        let habit = habits::find(command.get_name(), self.spelling, own.is_some());
        let kind = match (habit, own) {
            (Some(habit), _) => habit.value,
            (None, Some(own)) if own.is_require_equals_set() => Value::Attached,
            (None, Some(own)) if own.get_action().takes_values() => Value::Required,
            (None, Some(_)) => Value::None,
            (None, None) => return Ok(vec![self.word.into()]),
        };
        let is_letter = !self.spelling.starts_with("--");
        let more = self.attached.filter(|more| {
            let is_switch = kind == Value::None || habit.is_some() && kind == Value::Attached;
            is_letter && is_switch && more.starts_with(|next: char| next.is_ascii_alphabetic())
        });
        more.into_iter().for_each(|letters| rest.push_front(format!("-{letters}").into()));
        let word = if more.is_some() { self.spelling } else { self.word };
        let next = rest.pop_front_if(|next| match kind {
            _ if self.attached.is_some() => false,
            Value::Required => *next != "--",
            Value::Optional => !next.as_encoded_bytes().starts_with(b"-"),
            Value::None | Value::Attached => false,
        });
        let Some(habit) = habit else { return Ok([word.into()].into_iter().chain(next).collect()) };
        let value = next.as_ref().map(|next| next.to_string_lossy());
        let value = value.as_deref().or(self.attached.filter(|_| more.is_none()));
        if kind == Value::Required && value.is_none() {
            return Err(WrongUsage(format!("{} needs a value", self.spelling)));
        }
        match (habit.meaning)(value.unwrap_or_default()) {
            Meaning::Becomes(words) => Ok(words.into_iter().map(Into::into).collect()),
            Meaning::Ignored(why) => {
                tell(format_args!("{} is ignored: {why}", self.spelling));
                Ok(Vec::new())
            }
            Meaning::Refused(remedy) => {
                let next = next.iter().map(|next| format!(" {}", next.display()));
                Err(WrongUsage(format!("`{word}{}` is perf's: {remedy}", String::from_iter(next))))
            }
        }
    }
}
