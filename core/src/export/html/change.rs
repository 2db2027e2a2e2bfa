//! The page of a comparison.

use hashbrown::HashMap;
use serde::Serialize;

use super::Page;
use super::code::{Code, CodeBuilder, Frame, MERGED, owner_number};
use super::graph::Graph;
use crate::analysis::statistics::Verdict;
use crate::export::Flames;

/// What the stacks of one event may take as JSON.
const MAX_BYTES: usize = 1_500_000;
const ROW_BYTES: usize = 36;

/// By row of a graph's samples.
#[derive(Default, Serialize)]
pub(super) struct Change {
    old: Vec<u64>,
    new: Vec<u64>,
    /// The part of the difference that is beyond noise.
    clear: Vec<i64>,
    rows: Vec<LinkedRow>,
}

/// A row of a comparison's table.
#[derive(Serialize)]
pub struct ChangeRow {
    /// Its function, or else its last key.
    pub name: String,
    /// Its other keys.
    pub place: String,
    /// The mean cost of an old run.
    pub old: f64,
    /// That of a new one.
    pub new: f64,
    /// New over old, in words.
    pub ratio: String,
    /// Its interval, in words.
    pub interval: String,
    /// Whether noise could explain it.
    pub verdict: Verdict,
}

#[derive(Serialize)]
struct LinkedRow {
    #[serde(flatten)]
    row: ChangeRow,
    /// 0 unless the graph has just one function that it can be.
    function: u32,
}

impl Page {
    /// Adds a differential flame graph; `flames` must have two sides.
    pub fn add_change(&mut self, name: String, flames: Flames) {
        self.add_change_with_rows(name, &flames, Vec::new());
    }

    /// The same, above a table.
    #[doc(hidden)]
    pub fn add_change_with_rows(&mut self, name: String, flames: &Flames, rows: Vec<ChangeRow>) {
        let widths = flames.totals(flames.widths());
        let mut least = 0.0_f64;
        let (builder, mut graph, mut change) = loop {
            match graph_above(flames, &widths, least * widths[0]) {
                Some(fitting) => break fitting,
                None => least = (2.0 * least).max(1e-5),
            }
        };
        graph.samples.merged = (least > 0.0).then(|| {
            format!(
                "To fit the page, paths under {:.3}% are [merged] in the graph, and in callers and \
                 callees. The table and the totals are exact.",
                100.0 * least
            )
        });
        let code = builder.finish();
        change.rows = link(rows, &code);
        (graph.label, graph.name, graph.unit) = (name.clone(), name, flames.unit);
        (graph.code, graph.change) = (self.codes.len(), Some(change));
        self.codes.push(code);
        self.graphs.push(graph);
    }
}

fn link(rows: Vec<ChangeRow>, code: &Code) -> Vec<LinkedRow> {
    let mut by_name = HashMap::<&str, Vec<u32>>::new();
    for (id, name) in (0..).zip(&code.functions.name) {
        by_name.entry(name).or_default().push(id);
    }
    let function_of = |row: &ChangeRow| {
        let mut namesakes = by_name.get(&*row.name)?.clone();
        if namesakes.len() > 1 {
            namesakes.retain(|id| {
                let binary = &code.binaries[code.functions.binary[*id as usize] as usize];
                row.place.split(", ").any(|key| key == binary)
            });
        }
        namesakes.first().copied().filter(|_| namesakes.len() == 1)
    };
    let link = |row: ChangeRow| LinkedRow { function: function_of(&row).unwrap_or(0), row };
    rows.into_iter().map(link).collect()
}

/// Nodes that are narrower than `least` are merged. `None` if that leaves too many.
fn graph_above(
    flames: &Flames,
    widths: &[f64],
    least: f64,
) -> Option<(CodeBuilder, Graph, Change)> {
    let mut builder = CodeBuilder::new();
    let tree = &flames.stacks;
    let mut sites = vec![None; tree.functions.len()];
    let mut stacks = vec![0; widths.len()];
    let mut sums: Vec<[f64; 3]> = Vec::new();
    for node in (1..widths.len()).filter(|node| widths[*node] > 0.0) {
        let (parent, function) = (tree.parent[node] as usize, tree.function[node] as usize);
        stacks[node] = if widths[node] >= least {
            let site = *sites[function].get_or_insert_with(|| {
                let shown = &tree.functions[function];
                let owner = owner_number(shown.owner);
                let function = builder.function(&shown.name, &shown.dso, owner);
                builder.site(vec![Frame { function, file: 0, line: 0, owner }])
            });
            builder.stack(stacks[parent], site)
        } else if parent == 0 || widths[parent] >= least {
            builder.stack(stacks[parent], MERGED)
        } else {
            stacks[parent]
        };
        if builder.bytes + ROW_BYTES * builder.stack_count() > MAX_BYTES {
            return None;
        }
        sums.resize(builder.stack_count(), [0.0; 3]);
        for (sum, column) in sums[stacks[node] as usize].iter_mut().zip(&flames.costs) {
            *sum += column[node];
        }
    }
    let mut graph = Graph::default();
    let mut change = Change::default();
    for (stack, [old, new, clear]) in (0..).zip(sums).filter(|(_, [old, new, _])| old + new > 0.0) {
        graph.samples.stack.push(stack);
        change.old.push(old.round() as u64);
        change.new.push(new.round() as u64);
        change.clear.push(clear.round() as i64);
    }
    Some((builder, graph, change))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::Owner;

    #[test]
    fn a_row_links_to_a_namesake_only_if_its_binary_tells_which() {
        let mut builder = CodeBuilder::new();
        let [_, in_library] = ["app", "libz.so"]
            .map(|binary| builder.function("init", binary, owner_number(Owner::Own)));
        let row = |place: &str| ChangeRow {
            name: "init".into(),
            place: place.into(),
            old: 1.0,
            new: 1.0,
            ratio: String::new(),
            interval: String::new(),
            verdict: Verdict::Unclear,
        };
        let linked = link(vec![row("worker, libz.so"), row("worker")], &builder.finish());
        assert_eq!([linked[0].function, linked[1].function], [in_library, 0]);
    }
}
