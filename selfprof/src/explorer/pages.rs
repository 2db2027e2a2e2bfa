//! What each page lists.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use selfprof_core::analysis::annotate::{Annotator, RowKind, RowOptions, choose};
use selfprof_core::analysis::flat::{self, FlatOptions};
use selfprof_core::analysis::tree::Node;
use selfprof_core::analysis::{neighbours, own_callers};
use selfprof_core::load::{Catalog, FunctionId, FunctionKind, Owner, Owners};
use selfprof_core::profile::{Profile, Weight};
use selfprof_core::symbol::fit_name;

use super::bookmark::{Named, Page, PathHash, Subject};
use super::samples::Samples;
use crate::output::{count, guides, node_label, percent};

const CALLER_COLUMNS: usize = 24;

const HELP: &str = "\
↑ ↓  j k        move; also PgUp, PgDn, Home and End
← →  h l        close and open in the tree; elsewhere scroll through whole names
Enter           the callers and callees of a function
a               annotate a function's source and instructions
f               the list of functions
c               sort it by self or by total
t               the call tree
F               focus: only the samples whose stack has this function
H               hide this function; its own time goes to its caller
o               only the program's own code
u               undo the last of those three
A               all frames, or runtime frames folded
/               search; n and N go to the next and the previous match
e               the next event
T               choose a thread
w               what was lost, cut or unnamed
Esc, Backspace  back
p, s            in `top`: pause, and save what is on view
q               quit";

pub struct Line {
    /// What precedes a function's name, the name, and what follows it.
    pub parts: [String; 3],
    pub subject: Subject,
    /// Its share, from 0 to 1.
    pub heat: f64,
    /// Whether it is a runtime's, and has no time of its own.
    pub is_quiet: bool,
    /// For a node that has children, whether they are shown.
    pub is_open: Option<bool>,
}

impl Line {
    fn plain(subject: Subject, text: impl Into<String>) -> Self {
        let parts = [text.into(), String::new(), String::new()];
        Self { parts, subject, heat: 0.0, is_quiet: false, is_open: None }
    }
}

pub struct Pages<'a> {
    pub profile: &'a Profile,
    pub annotator: Annotator<'a>,
    pub samples: Samples,
}

impl Pages<'_> {
    /// The page's title, and its lines.
    pub fn list(&mut self, page: &Page) -> (String, Vec<Line>) {
        let plain = |text: &str| Line::plain(Subject::Nothing, text);
        match page {
            Page::Functions { by_total } => {
                ("  total     self   samples  function".into(), self.functions(*by_total))
            }
            Page::Neighbours(function) => {
                (format!("{}  ({})", function.name, function.binary), self.neighbours(function))
            }
            Page::Tree(by_hand) => ("  total     self  call tree".into(), self.tree(by_hand)),
            Page::Annotation(function) => {
                ("annotation, over all threads".into(), self.annotation(function))
            }
            Page::Threads => ("  share   samples  thread".into(), self.threads()),
            Page::Warnings => {
                let warnings = self.profile.recording.warnings.iter();
                let parts = warnings.flat_map(|warning| warning.split_inclusive([';', ':']));
                ("what was lost, cut or unnamed".into(), parts.map(plain).collect())
            }
            Page::Help => ("keys".into(), HELP.lines().map(plain).collect()),
        }
    }

    /// `function`, or for an inlined one the function that holds most of it.
    pub fn host_of(&self, function: &Named) -> Option<Named> {
        let catalog = &self.profile.recording.catalog;
        match function.find(catalog).map(|id| &catalog[id].kind) {
            Some(FunctionKind::Inlined) => {
                Some(Named::of(catalog, choose(self.profile, Some(&function.name)).ok()?.function))
            }
            _ => Some(function.clone()),
        }
    }

    fn share(&self, weight: Weight) -> String {
        format!("{:>7}", percent(weight.period, self.samples.event().total.period))
    }

    fn heat(&self, weight: Weight) -> f64 {
        weight.period as f64 / self.samples.event().total.period.max(1) as f64
    }

    fn function_line(
        &self,
        catalog: &Catalog,
        id: FunctionId,
        figures: String,
        weight: Weight,
    ) -> Line {
        let function = Named::of(catalog, id);
        let parts = [figures, function.name.to_string(), format!("  ({})", function.binary)];
        Line { parts, heat: self.heat(weight), ..Line::plain(Subject::Function(function), "") }
    }

    fn functions(&self, by_total: bool) -> Vec<Line> {
        let catalog = self.samples.catalog();
        let event = self.samples.event();
        let options = FlatOptions { children: by_total, ..FlatOptions::default() };
        let mut rows = flat::rows(&self.samples.chosen, event, &options);
        let owners = Owners::of(catalog);
        if by_total && self.samples.folds() {
            own_callers::drop_inner_runtime_rows(catalog, &owners, false, &mut rows);
        }
        let callers = own_callers::heaviest(catalog, &owners, event, false);
        let line = |row: flat::Row| {
            let (function, samples) = (row.function?, count(row.own.samples));
            let figures =
                format!("{}  {}  {samples:>8}  ", self.share(row.total), self.share(row.own));
            let mut line = self.function_line(catalog, function, figures, row.own);
            if let Some((caller, _)) = callers.get(&function).filter(|(_, share)| *share >= 0.5) {
                line.parts[2] +=
                    &format!("  ← {}", fit_name(&catalog[*caller].name, CALLER_COLUMNS));
            }
            Some(line)
        };
        rows.into_iter().filter_map(line).collect()
    }

    fn neighbours(&self, function: &Named) -> Vec<Line> {
        let profile = self.samples.folded(Some(function));
        let catalog = &profile.recording.catalog;
        let sides =
            function.find(catalog).map(|id| neighbours::of(catalog, &profile.events[0], id));
        let line = |(other, weight): (FunctionId, Weight)| {
            self.function_line(catalog, other, self.share(weight) + "  ", weight)
        };
        let section = |(heading, side): (&str, Vec<_>)| {
            let heading = format!("{heading}{}", if side.is_empty() { " nothing" } else { ":" });
            std::iter::once(Line::plain(Subject::Heading, heading))
                .chain(side.into_iter().map(line))
        };
        ["called by", "calls"]
            .into_iter()
            .zip(sides.unwrap_or_default())
            .flat_map(section)
            .collect()
    }

    /// At first, whatever holds a tenth of the samples is open, short of the kernel; so is an only child.
    fn tree(&self, by_hand: &HashSet<(PathHash, bool)>) -> Vec<Line> {
        let (catalog, nodes) = self.samples.tree();
        let owners = Owners::of(catalog);
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let mut shown = Vec::new();
        let mut lines = Vec::new();
        let mut paths = vec![0];
        let mut parents: Vec<&Node> = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            if node.depth >= paths.len() {
                continue;
            }
            paths.truncate(node.depth + 1);
            parents.truncate(node.depth);
            let (function, owner) =
                (Named::of(catalog, node.frame.function), owners[node.frame.function]);
            let path = hasher.hash_one((paths[node.depth], &function));
            let is_only_child = parents.last().is_some_and(|parent| parent.total == node.total);
            let enters_kernel = owner == Owner::Kernel
                && parents.last().is_some_and(|parent| owners[parent.frame.function] != owner);
            let starts_open = !enters_kernel && (is_only_child || self.heat(node.total) >= 0.1);
            let is_open = starts_open != by_hand.contains(&(path, !starts_open));
            if is_open {
                paths.push(path);
                parents.push(node);
            }
            let has_children = nodes.get(index + 1).is_some_and(|next| next.depth > node.depth);
            let (name, whereabouts) = node_label(catalog, &node.frame);
            let own = if node.own.samples > 0 { self.share(node.own) } else { " ".repeat(7) };
            shown.push(node);
            lines.push(Line {
                parts: [format!("{}  {own}  ", self.share(node.total)), name.into(), whereabouts],
                subject: Subject::Node { path, function },
                heat: self.heat(node.own),
                is_quiet: owner == Owner::Runtime && node.own.samples == 0,
                is_open: has_children.then_some(is_open),
            });
        }
        for (line, (guide, _)) in lines.iter_mut().zip(guides(&shown)) {
            line.parts[0] += &guide;
            line.parts[0] += line.is_open.map_or("  ", |is_open| if is_open { "▾ " } else { "▸ " });
        }
        lines
    }

    fn annotation(&mut self, function: &Named) -> Vec<Line> {
        let Some(function) = function.find(&self.profile.recording.catalog) else {
            return vec![Line::plain(
                Subject::Nothing,
                format!("{} has no code here", function.name),
            )];
        };
        let annotation = self.annotator.annotate(function);
        let warnings =
            annotation.warnings.iter().map(|warning| Line::plain(Subject::Nothing, warning));
        let rows = annotation.rows(RowOptions::default()).into_iter().map(|row| {
            let subject =
                if row.kind == RowKind::Heading { Subject::Heading } else { Subject::Nothing };
            Line { heat: row.heat, ..Line::plain(subject, row.text) }
        });
        warnings.chain(rows).collect()
    }

    fn threads(&self) -> Vec<Line> {
        let mut threads = std::collections::BTreeMap::new();
        for entry in &self.samples.whole.entries {
            let thread = &self.samples.catalog()[entry.thread];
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
        let all = (None, "all threads".into(), self.samples.whole.total);
        let line = |(tid, name, weight): (_, String, Weight)| {
            let share = percent(weight.period, self.samples.whole.total.period);
            Line::plain(
                Subject::Thread(tid),
                format!("{share:>7}  {:>8}  {name}", count(weight.samples)),
            )
        };
        std::iter::once(all).chain(threads).map(line).collect()
    }
}
