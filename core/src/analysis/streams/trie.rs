//! One side's streams, as a tree of sites from the oldest or outermost on.

use super::BranchPaths;
use super::paths::Hits;
use crate::analysis::diff::{CommonEvent, Matching, Run, RunId, Sites};
use crate::analysis::numbered::Numbered;
use crate::load::{LocationId, StackId};

/// A node is a site after another node, whose number is smaller.
#[derive(Default)]
pub(super) struct Trie {
    pub nodes: Numbered<(Option<u32>, u32)>,
    /// By node, the samples whose stream ends there.
    pub hits: Vec<Hits>,
    /// The weight of all samples, with a stream or without.
    pub total: f64,
}

/// Adds one run to a trie.
pub(super) struct Grower<'t, 'a> {
    trie: &'t mut Trie,
    sites: &'t mut Sites<'a>,
    matching: &'t Matching,
    id: RunId,
    run: &'t Run<'a>,
    /// By location, its sites once they are known, innermost first.
    known: Vec<Option<Box<[u32]>>>,
}

impl<'t, 'a> Grower<'t, 'a> {
    pub fn new(
        trie: &'t mut Trie,
        sites: &'t mut Sites<'a>,
        matching: &'t Matching,
        (id, run): (RunId, &'t Run<'a>),
    ) -> Self {
        Self { trie, sites, matching, id, run, known: vec![None; run.catalog().locations.len()] }
    }

    pub fn add_calls(&mut self, event: &CommonEvent) {
        let catalog = self.run.catalog();
        let mut nodes: Vec<Option<u32>> = vec![None; catalog.stack_count()];
        let mut fresh: Vec<(StackId, LocationId)> = Vec::new();
        for entry in event.entries(self.id, catalog) {
            let mut stack = entry.stack;
            while let (None, Some((callers, top))) = (nodes[stack.0 as usize], catalog.pop(stack)) {
                fresh.push((stack, top));
                stack = callers;
            }
            let mut node = nodes[stack.0 as usize];
            while let Some((stack, top)) = fresh.pop() {
                node = self.extend(node, top, false);
                nodes[stack.0 as usize] = node;
            }
            let by_time = event.description.is_stretch();
            let weight = if by_time { entry.weight.period } else { entry.weight.samples } as f64;
            self.trie.total += weight;
            self.count(node, Hits { weight, ..Hits::default() });
        }
    }

    pub fn add_branches(&mut self, event: &CommonEvent, paths: &BranchPaths) {
        let catalog = self.run.catalog();
        let entries = event.entries(self.id, catalog);
        self.trie.total += entries.map(|entry| entry.weight.samples as f64).sum::<f64>();
        let recording = &self.run.profile.recording;
        let shown = event.index(self.id);
        let kinds = (0..recording.metadata.events.len())
            .filter(|kind| recording.shown_as(*kind, 0).0 == shown);
        for (top, path, hits) in kinds.flat_map(|kind| paths.of(kind)) {
            if event.is_comparable(catalog, top) {
                let node = path.iter().rfold(None, |node, end| self.extend(node, *end, true));
                self.count(node, hits);
            }
        }
    }

    fn extend(&mut self, node: Option<u32>, location: LocationId, is_branch: bool) -> Option<u32> {
        let sites = self.known[location.0 as usize].get_or_insert_with(|| {
            let sites = self.sites.of(self.matching, (self.id, self.run), location, is_branch);
            sites.take(if is_branch { 1 } else { usize::MAX }).collect()
        });
        sites.iter().rfold(node, |node, site| Some(self.trie.nodes.number((node, *site))))
    }

    fn count(&mut self, node: Option<u32>, hits: Hits) {
        self.trie.hits.resize(self.trie.nodes.values.len(), Hits::default());
        if let Some(node) = node {
            self.trie.hits[node as usize] += hits;
        }
    }
}

impl Trie {
    /// Tells each site how much goes through it, and where to.
    pub fn describe(&self, sites: &mut Sites) {
        let mut through: Vec<f64> = self.hits.iter().map(|hits| hits.weight).collect();
        for (node, &(before, site)) in self.nodes.values.iter().enumerate().rev() {
            let usage = &mut sites.usage[site as usize];
            usage.weight += through[node];
            usage.roles.extend((self.hits[node].weight > 0.0).then_some(None));
            if let Some(before) = before {
                through[before as usize] += through[node];
                let function = sites.numbered[site].function;
                sites.usage[self.nodes[before].1 as usize].roles.insert(Some(function));
            }
        }
    }

    /// For each node, the one of `new` whose sites are the `partners` of its own.
    pub fn partners_in(&self, new: &Self, partners: &[Option<u32>]) -> Vec<Option<u32>> {
        let mut found: Vec<Option<u32>> = Vec::with_capacity(self.hits.len());
        for &(before, site) in &self.nodes.values {
            let before = before.map_or(Some(None), |before| found[before as usize].map(Some));
            found.push(before.zip(partners[site as usize]).and_then(|key| new.nodes.find(&key)));
        }
        found
    }

    /// The sites of the stream that ends at `node`, from that end on.
    pub fn sites(&self, node: u32) -> impl Iterator<Item = u32> {
        let at = |node: u32| self.nodes[node];
        std::iter::successors(Some(at(node)), move |(before, _)| before.map(at)).map(|step| step.1)
    }

    /// The percentage of all samples whose stream ends at `node`.
    pub fn share(&self, node: u32) -> f64 {
        100.0 * self.hits[node as usize].weight / self.total.max(1.0)
    }
}
