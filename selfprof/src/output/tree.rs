//! How the nodes of a call tree are written, in reports and in the explorer.

use selfprof_core::analysis::tree::Node;
use selfprof_core::load::{Catalog, Frame, FunctionKind};

use super::text::counted;
use crate::source_text::short_line_of;

/// Deeper branchings are not indented further, so that names keep their room.
const MAX_INDENTS: usize = 24;

/// A node's name, and what follows it: how many frames it holds, or its line, or else its binary.
pub fn node_label<'a>(catalog: &'a Catalog, frame: &Frame) -> (&'a str, String) {
    let function = &catalog[frame.function];
    if let Some(frames) = frame.folded_frames() {
        let held = format!("[{}]", counted(frames.into(), "runtime frame"));
        return match function.is_folded_root() {
            true => ("", held),
            false => (&function.name, format!("  {held}")),
        };
    }
    let place = short_line_of(frame).unwrap_or_else(|| match &*catalog[function.module].name {
        "[kernel.kallsyms]" => "(kernel)".into(),
        binary => format!("({binary})"),
    });
    let whereabouts = match function.kind {
        // Such a name stands for no function, but for a cut or a whole binary.
        _ if function.name.starts_with('[') => String::new(),
        FunctionKind::Inlined => format!(" (inlined)  {place}"),
        _ => format!("  {place}"),
    };
    (&function.name, whereabouts)
}

/// For each node, the lines drawn before its name and before what stands below it. An only child
/// stands right below its parent, so a long chain of calls takes no width.
pub fn guides(nodes: &[&Node]) -> Vec<(String, String)> {
    let mut has_next_sibling = vec![false; nodes.len()];
    let mut seen_at_depth: Vec<bool> = Vec::new();
    for (index, node) in nodes.iter().enumerate().rev() {
        seen_at_depth.resize(node.depth + 1, false);
        has_next_sibling[index] = std::mem::replace(&mut seen_at_depth[node.depth], true);
    }
    let mut below_ancestors: Vec<String> = Vec::new();
    let guide = |(node, has_next): (&&Node, bool)| {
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
