//! Names for where room is short.

mod forms;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub use self::forms::shorter_forms;

/// `text` in at most `width` columns. The middle goes, since both ends tell the most.
pub fn cut_to(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let within = |mut room: usize| {
        move |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some()
    };
    let head_width = width.saturating_sub(1) / 3;
    let head = text.chars().take_while(within(head_width));
    let tail: Vec<char> =
        text.chars().rev().take_while(within(width.saturating_sub(1 + head_width))).collect();
    head.chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// The longest form of a function's `name` that takes at most `room` columns. Others may have it too.
pub fn fit_name(name: &str, room: usize) -> Cow<'_, str> {
    if name.width() <= room {
        return name.into();
    }
    let forms = shorter_forms(name);
    let form = forms.iter().find(|form| form.width() <= room).or(forms.last());
    cut_to(form.map_or(name, String::as_str), room).into_owned().into()
}

/// Short names for the functions of one view. Names that differ have short names that differ.
pub struct ShortNames<'a>(HashMap<&'a str, String>);

impl<'a> ShortNames<'a> {
    /// Takes each name with the columns that it has. One that comes twice gets the narrower.
    pub fn new(names: impl IntoIterator<Item = (&'a str, usize)>) -> Self {
        let mut rooms: HashMap<&str, usize> = HashMap::new();
        for (name, room) in names {
            rooms.entry(name).and_modify(|known| *known = room.min(*known)).or_insert(room);
        }
        let mut taken: HashSet<Cow<str>> = HashSet::new();
        let mut wishes: BTreeMap<Cow<str>, Vec<&str>> = BTreeMap::new();
        for (&name, &room) in &rooms {
            match fit_name(name, room) {
                whole @ Cow::Borrowed(_) => drop(taken.insert(whole)),
                short => wishes.entry(short).or_default().push(name),
            }
        }
        let mut chosen = HashMap::new();
        wishes.retain(|short, names| {
            let is_free = names.len() == 1 && taken.insert(short.clone());
            chosen.extend(is_free.then(|| (names[0], short.to_string())));
            !is_free
        });
        for mut names in wishes.into_values() {
            names.sort_unstable();
            let mut numbers = (1_usize..).map(|number| format!(" #{number}"));
            for (name, word) in names.iter().zip(telling_words(&names)) {
                let room = rooms[name];
                let word = word.map(|word| format!(" [{word}]"));
                let marks = word.filter(|word| word.width() <= room / 2).into_iter();
                let mut marked = marks.chain(numbers.by_ref()).map(|mark| {
                    fit_name(name, room.saturating_sub(mark.width())).into_owned() + &mark
                });
                let free = marked.find(|short| taken.insert(short.clone().into()));
                chosen.extend(free.map(|short| (*name, short)));
            }
        }
        Self(chosen)
    }

    /// The short name of one of its names.
    pub fn get<'b>(&'b self, name: &'b str) -> &'b str {
        self.0.get(name).map_or(name, String::as_str)
    }
}

/// For each name, its first word that none of the others has.
fn telling_words<'a>(names: &[&'a str]) -> Vec<Option<&'a str>> {
    let words = |name: &'a str| {
        name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
    };
    let mut holders: HashMap<&str, Option<&str>> = HashMap::new();
    for &name in names {
        for word in words(name) {
            let holder = holders.entry(word).or_insert(Some(name));
            *holder = holder.filter(|holder| std::ptr::eq(*holder, name));
        }
    }
    names.iter().map(|name| words(name).find(|word| holders[word].is_some())).collect()
}
