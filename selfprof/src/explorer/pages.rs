//! What each page lists.

use std::collections::HashSet;

use selfprof_core::analysis::annotate::{Annotator, RowKind, RowOptions};
use selfprof_core::analysis::flat::{self, FlatOptions};
use selfprof_core::analysis::neighbours;
use selfprof_core::analysis::tree::{self, Node, TreeOptions};
use selfprof_core::load::{Catalog, FunctionId, FunctionKind};
use selfprof_core::profile::{EventProfile, Profile, Weight};

use crate::output::{count, percent};
use crate::source_text::short_line_of;

/// Below this, a tree of many distinct stacks has millions of nodes.
const LEAST_PERCENT: f64 = 0.01;

const HELP: &str = "\
↑ ↓  j k        move; also PgUp, PgDn, Home and End
← →  h l        fold and unfold in the tree; elsewhere scroll sideways
Enter           the callers and callees of a function
a               annotate a function's source and instructions
f               the list of functions
c               sort it by self or by total
t               the call tree
/               search; n and N go to the next and the previous match
e               the next event
T               choose a thread
w               what was lost, cut or unnamed
Esc, Backspace  back
q               quit";

#[derive(Clone, Debug, PartialEq)]
pub enum Page {
    Functions {
        by_total: bool,
    },
    Neighbours(FunctionId),
    /// With the nodes that were folded or unfolded by hand.
    Tree(HashSet<usize>),
    Annotation(FunctionId),
    Threads,
    Warnings,
    Help,
}

/// What a line stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    Nothing,
    Heading,
    Function(FunctionId),
    Node {
        index: usize,
        function: FunctionId,
        unfolded: bool,
    },
    /// One thread, or all.
    Thread(Option<i32>),
}

pub struct Line {
    pub text: String,
    pub subject: Subject,
    /// Its share, from 0 to 1.
    pub heat: f64,
}

impl Line {
    fn plain(subject: Subject, text: impl Into<String>) -> Self {
        Self { text: text.into(), subject, heat: 0.0 }
    }
}

pub struct Pages<'a> {
    pub profile: &'a Profile,
    pub annotator: Annotator<'a>,
    /// The chosen event, with the samples of all threads.
    pub event: &'a EventProfile,
    /// The same with those of the chosen thread.
    pub shown: EventProfile,
}

impl Pages<'_> {
    pub fn catalog(&self) -> &Catalog {
        &self.profile.recording.catalog
    }

    /// The page's title, and its lines.
    pub fn list(&mut self, page: &Page) -> (String, Vec<Line>) {
        let plain = |text: &str| Line::plain(Subject::Nothing, text);
        match page {
            Page::Functions { by_total } => {
                ("  total     self   samples  function".into(), self.functions(*by_total))
            }
            Page::Neighbours(function) => (self.describe(*function), self.neighbours(*function)),
            Page::Tree(toggled) => ("  total     self  call tree".into(), self.tree(toggled)),
            Page::Annotation(function) => {
                ("annotation, over all threads".into(), self.annotation(*function))
            }
            Page::Threads => ("  share   samples  thread".into(), self.threads()),
            Page::Warnings => {
                let warnings = self
                    .profile
                    .recording
                    .warnings
                    .iter()
                    .flat_map(|it| it.split_inclusive([';', ':']));
                ("what was lost, cut or unnamed".into(), warnings.map(plain).collect())
            }
            Page::Help => ("keys".into(), HELP.lines().map(plain).collect()),
        }
    }

    fn describe(&self, function: FunctionId) -> String {
        format!("{}  ({})", self.catalog()[function].name, self.catalog().module_of(function).name)
    }

    fn share(&self, weight: Weight) -> String {
        format!("{:>7}", percent(weight.period, self.shown.total.period))
    }

    fn line(&self, subject: Subject, weight: Weight, text: String) -> Line {
        Line { text, subject, heat: weight.period as f64 / self.shown.total.period.max(1) as f64 }
    }

    fn functions(&self, by_total: bool) -> Vec<Line> {
        let options = FlatOptions { children: by_total, ..FlatOptions::default() };
        let line = |row: flat::Row| {
            let (function, samples) = (row.function?, count(row.own.samples));
            let text = format!(
                "{}  {}  {samples:>8}  {}",
                self.share(row.total),
                self.share(row.own),
                self.describe(function)
            );
            Some(self.line(Subject::Function(function), row.own, text))
        };
        flat::rows(self.profile, &self.shown, &options).into_iter().filter_map(line).collect()
    }

    fn neighbours(&self, function: FunctionId) -> Vec<Line> {
        let sides = ["called by", "calls"].into_iter().zip(neighbours::of(
            self.catalog(),
            &self.shown,
            function,
        ));
        let line = |(other, weight): (FunctionId, Weight)| {
            self.line(
                Subject::Function(other),
                weight,
                format!("{}  {}", self.share(weight), self.describe(other)),
            )
        };
        let section = |(heading, side): (&str, Vec<_>)| {
            let heading = format!("{heading}{}", if side.is_empty() { " nothing" } else { ":" });
            std::iter::once(Line::plain(Subject::Heading, heading))
                .chain(side.into_iter().map(line))
        };
        sides.flat_map(section).collect()
    }

    /// At first, whatever holds a tenth of the samples is unfolded.
    fn tree(&self, toggled: &HashSet<usize>) -> Vec<Line> {
        let nodes = tree::callees_above(
            self.catalog(),
            &self.shown,
            TreeOptions { inline: true, by_line: false },
            LEAST_PERCENT,
        );
        let (mut lines, mut deepest_shown) = (Vec::new(), 0);
        for (index, Node { depth, frame, own, total }) in nodes.iter().enumerate() {
            if *depth > deepest_shown {
                continue;
            }
            let unfolded =
                (total.period >= self.shown.total.period / 10) != toggled.contains(&index);
            deepest_shown = depth + usize::from(unfolded);
            let mark = match nodes.get(index + 1).is_some_and(|next| next.depth > *depth) {
                true if unfolded => '▾',
                true => '▸',
                false => ' ',
            };
            let function = &self.catalog()[frame.function];
            let inlined =
                if matches!(function.kind, FunctionKind::Inlined) { " (inlined)" } else { "" };
            let text = format!(
                "{}  {}  {}{mark} {}{inlined}  {}",
                self.share(*total),
                self.share(*own),
                " ".repeat(*depth),
                function.name,
                short_line_of(frame).unwrap_or_default()
            );
            lines.push(self.line(
                Subject::Node { index, function: frame.function, unfolded },
                *own,
                text,
            ));
        }
        lines
    }

    fn annotation(&mut self, function: FunctionId) -> Vec<Line> {
        let annotation = self.annotator.annotate(function);
        let warnings =
            annotation.warnings.iter().map(|warning| Line::plain(Subject::Nothing, warning));
        let rows = annotation.rows(RowOptions::default()).into_iter().map(|row| Line {
            subject: if row.kind == RowKind::Heading { Subject::Heading } else { Subject::Nothing },
            text: row.text,
            heat: row.heat,
        });
        warnings.chain(rows).collect()
    }

    fn threads(&self) -> Vec<Line> {
        let mut threads = std::collections::BTreeMap::new();
        for entry in &self.event.entries {
            let thread = &self.catalog()[entry.thread];
            let (name, weight) =
                threads.entry(thread.tid).or_insert((thread.name(), Weight::default()));
            *name = thread.name();
            *weight += entry.weight;
        }
        let mut threads: Vec<_> = threads
            .into_iter()
            .map(|(tid, (name, weight))| (Some(tid), format!("{name} {tid}"), weight))
            .collect();
        threads.sort_by_key(|(.., weight)| std::cmp::Reverse(*weight));
        let all = (None, "all threads".into(), self.event.total);
        let line = |(tid, name, weight): (_, String, Weight)| {
            let share = percent(weight.period, self.event.total.period);
            Line::plain(
                Subject::Thread(tid),
                format!("{share:>7}  {:>8}  {name}", count(weight.samples)),
            )
        };
        std::iter::once(all).chain(threads).map(line).collect()
    }
}
