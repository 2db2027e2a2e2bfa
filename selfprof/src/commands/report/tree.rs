//! Trees of callees and of callers.

use std::io::Write;

use anyhow::bail;
use selfprof_core::analysis::tree::{self, Node, TreeOptions};
use selfprof_core::load::{Catalog, FunctionId, FunctionKind, Owner, Owners, Pattern, Shape};
use selfprof_core::profile::{EventProfile, Profile};
use serde_json::{Map, Value, json};

use super::flat::Flat;
use super::{View, ViewArgs};
use crate::input::Loaded;
use crate::output::{self, Output, percent, printable};
use crate::source_text;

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
        let catalog = self.catalog();
        let percent = self.args.least_percent();
        match &self.callees {
            Some(functions) => tree::callers_above(catalog, event, functions, options, percent),
            None => tree::callees_above(catalog, event, options, percent),
        }
    }

    fn is_inlined(&self, node: &Node) -> bool {
        matches!(self.catalog()[node.frame.function].kind, FunctionKind::Inlined)
    }

    fn source(&self, node: &Node) -> Option<source_text::Line> {
        self.args
            .source
            .then(|| source_text::of_frame(&self.loaded.sources, self.catalog(), &node.frame))?
    }
}

/// Folds runtime frames, but for the function whose callers are asked for.
pub fn fold(args: &ViewArgs, profile: &mut Profile, mut folding: Shape) -> anyhow::Result<()> {
    let catalog = &profile.recording.catalog;
    if let Some(name) = &args.callers {
        folding = folding.spare_libraries();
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
        let mut nodes = self.nodes(event);
        let width = output::terminal_width().unwrap_or(usize::MAX);
        let shows_own = self.callees.is_none();
        writeln!(
            out,
            "  total {}",
            if shows_own { "   self  function" } else { " function, then its callers" }
        )?;
        let share = |period| percent(period, event.total.period);
        let guides = output::guides(&nodes.iter().collect::<Vec<_>>());
        nodes.truncate(self.args.row_limit());
        let parts = nodes.iter().zip(&guides).map(|(node, (guide, _))| {
            let own = match node.own.samples {
                _ if !shows_own => String::new(),
                0 => " ".repeat(8),
                _ => format!("{:>8}", share(node.own.period)),
            };
            let (name, whereabouts) = output::node_label(self.catalog(), &node.frame);
            let start = format!("{:>7}{own}  {guide}", share(node.total.period));
            [start.into(), printable(name), printable(&whereabouts).into_owned().into()]
        });
        let lines = output::with_short_names(&parts.collect::<Vec<_>>(), width);
        let owners = Owners::of(self.catalog());
        let quiet = out.quiet_style();
        for ((node, line), (_, below)) in nodes.iter().zip(lines).zip(&guides) {
            let is_quiet = owners[node.frame.function] == Owner::Runtime && node.own.samples == 0;
            let style = if is_quiet { quiet } else { Default::default() };
            writeln!(out, "{style}{line}{style:#}")?;
            if let Some(source) = self.source(node) {
                let line = format!(
                    "{:indent$}{below}    {source}",
                    "",
                    indent = if shows_own { 17 } else { 9 }
                );
                writeln!(out, "{}", output::fit_end(&printable(&line), width))?;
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
        self.nodes(event).iter().take(self.args.row_limit()).map(record).collect()
    }

    fn columns(&self) -> Vec<String> {
        let names =
            "depth dso symbol inlined samples period total_samples total_period file line source";
        names.split(' ').map(Into::into).collect()
    }
}
