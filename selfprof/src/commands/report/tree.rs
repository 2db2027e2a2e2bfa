//! Trees of callees and of callers.

use std::io::Write;

use anyhow::bail;
use selfprof_core::analysis::tree::{self, Node, TreeOptions};
use selfprof_core::load::{Catalog, FunctionId, FunctionKind, Pattern, Shape};
use selfprof_core::profile::{EventProfile, Profile};
use serde_json::{Map, Value, json};
use unicode_width::UnicodeWidthStr;

use super::flat::Flat;
use super::{View, ViewArgs};
use crate::input::Loaded;
use crate::output::{self, Output, fit, percent, printable};
use crate::source_text;

/// Deeper branchings are not indented further, so that names keep their room.
const MAX_INDENTS: usize = 24;
const NARROWEST_NAME: usize = 20;

pub struct Tree<'a> {
    args: &'a ViewArgs,
    loaded: &'a Loaded,
    /// The roots of a tree of callers.
    callees: Option<Vec<FunctionId>>,
}

impl<'a> Tree<'a> {
    pub fn new(args: &'a ViewArgs, loaded: &'a Loaded) -> anyhow::Result<Self> {
        let catalog = &loaded.profile.recording.catalog;
        let callees =
            args.callers.as_deref().map(|name| functions_named(catalog, name)).transpose()?;
        Ok(Self { args, loaded, callees })
    }

    fn catalog(&self) -> &Catalog {
        &self.loaded.profile.recording.catalog
    }

    fn nodes(&self, event: &EventProfile) -> Vec<Node> {
        let options = TreeOptions { inline: !self.args.no_inline, by_line: self.args.source };
        let (catalog, percent) = (self.catalog(), self.args.least_percent());
        let mut nodes = match &self.callees {
            Some(functions) => tree::callers_above(catalog, event, functions, options, percent),
            None => tree::callees_above(catalog, event, options, percent),
        };
        nodes.truncate(self.args.row_limit());
        nodes
    }

    fn is_inlined(&self, node: &Node) -> bool {
        matches!(self.catalog()[node.frame.function].kind, FunctionKind::Inlined)
    }

    fn source(&self, node: &Node) -> Option<source_text::Line> {
        self.args
            .source
            .then(|| source_text::of_frame(&self.loaded.sources, self.catalog(), &node.frame))?
    }

    /// What follows a node's name: whether it is inlined, and its line or else its binary.
    fn whereabouts(&self, node: &Node) -> String {
        if let Some(frames) = node.frame.folded_frames() {
            return format!("  [{frames} runtime frames]");
        }
        let place = match source_text::short_line_of(&node.frame) {
            Some(line) => line,
            _ if matches!(self.catalog()[node.frame.function].kind, FunctionKind::Truncated) => {
                return String::new();
            }
            _ => format!("({})", self.catalog().module_of(node.frame.function).name),
        };
        format!("{}  {place}", if self.is_inlined(node) { " (inlined)" } else { "" })
    }
}

/// Folds runtime frames, but for the function whose callers are asked for.
pub fn fold(args: &ViewArgs, profile: &mut Profile, mut folding: Shape) -> anyhow::Result<()> {
    let catalog = &profile.recording.catalog;
    if let Some(name) = &args.callers {
        for function in functions_named(catalog, name)? {
            folding = folding.spare(Pattern::function(catalog[function].name.clone()));
        }
    }
    profile.reshape(&if args.no_inline { folding.hide_inlined() } else { folding });
    Ok(())
}

/// The functions that a user means by `name`, or an error that offers similar names.
fn functions_named(catalog: &Catalog, name: &str) -> anyhow::Result<Vec<FunctionId>> {
    let functions = catalog.functions_named(name);
    if functions.is_empty() {
        match &catalog.similar_names(name)[..] {
            [] => bail!(
                "no sample has `{name}` in its stack; `report --children` lists those that do"
            ),
            similar => bail!(
                "no sample has `{name}` in its stack; did you mean `{}`?",
                similar.join("`, `")
            ),
        }
    }
    Ok(functions)
}

impl View for Tree<'_> {
    fn write_text(&self, event: &EventProfile, out: &mut Output) -> anyhow::Result<()> {
        let nodes = self.nodes(event);
        let width = output::terminal_width().unwrap_or(usize::MAX);
        let shows_own = self.callees.is_none();
        writeln!(
            out,
            "  total {}",
            if shows_own { "   self  function" } else { " function, then its callers" }
        )?;
        for (node, (guide, below)) in nodes.iter().zip(guides(&nodes)) {
            let share = |period| percent(period, event.total.period);
            let own = match node.own.samples {
                _ if !shows_own => String::new(),
                0 => " ".repeat(8),
                _ => format!("{:>8}", share(node.own.period)),
            };
            let start = format!("{:>7}{own}  {guide}", share(node.total.period));
            let whereabouts = printable(&self.whereabouts(node)).into_owned();
            let room =
                width.saturating_sub(start.width() + whereabouts.width()).max(NARROWEST_NAME);
            let name = printable(&self.catalog()[node.frame.function].name);
            writeln!(out, "{}", fit(&format!("{start}{}{whereabouts}", fit(&name, room)), width))?;
            if let Some(source) = self.source(node) {
                let line = format!("{:indent$}{below}    {source}", "", indent = 9 + own.len());
                writeln!(out, "{}", fit(&printable(&line), width))?;
            }
        }
        Ok(())
    }

    fn json(&self, event: &EventProfile) -> Map<String, Value> {
        let mut object = Flat::new(self.args, self.loaded).json(event);
        let name = if self.callees.is_some() { "callers" } else { "tree" };
        object.insert(name.into(), json!(self.records(event)));
        object
    }

    fn records(&self, event: &EventProfile) -> Vec<Map<String, Value>> {
        let record = |node: &Node| {
            let mut record = output::object(json!({
                "depth": node.depth,
                "dso": *self.catalog().module_of(node.frame.function).name,
                "symbol": *self.catalog()[node.frame.function].name,
                "inlined": self.is_inlined(node),
                "samples": node.own.samples, "period": node.own.period,
                "total_samples": node.total.samples, "total_period": node.total.period,
            }));
            record.extend(source_text::fields(
                node.frame.file.as_deref(),
                node.frame.line,
                self.source(node),
            ));
            record
        };
        self.nodes(event).iter().map(record).collect()
    }

    fn columns(&self) -> Vec<String> {
        let names =
            "depth dso symbol inlined samples period total_samples total_period file line source";
        names.split(' ').map(Into::into).collect()
    }
}

/// For each node, the lines drawn before its name and before what stands below it. An only child
/// stands right below its parent, so a long chain of calls takes no width.
fn guides(nodes: &[Node]) -> Vec<(String, String)> {
    let mut has_next_sibling = vec![false; nodes.len()];
    let mut seen_at_depth: Vec<bool> = Vec::new();
    for (index, node) in nodes.iter().enumerate().rev() {
        seen_at_depth.resize(node.depth + 1, false);
        has_next_sibling[index] = std::mem::replace(&mut seen_at_depth[node.depth], true);
    }
    let mut below_ancestors: Vec<String> = Vec::new();
    let guide = |(node, has_next): (&Node, bool)| {
        let is_only = !has_next && below_ancestors.len() == node.depth;
        below_ancestors.truncate(node.depth);
        let mut above = below_ancestors.last().cloned().unwrap_or_default();
        if above.chars().count() > 2 * MAX_INDENTS {
            above = above.chars().skip(2).collect();
        }
        let (own, below) = match (is_only, has_next) {
            (true, _) => ("", ""),
            (_, true) => ("├ ", "│ "),
            (_, false) => ("└ ", "  "),
        };
        below_ancestors.push(format!("{above}{below}"));
        (format!("{above}{own}"), format!("{above}{below}"))
    };
    nodes.iter().zip(has_next_sibling).map(guide).collect()
}
