//! Reads the symbols and the debug information of each binary while the recording is still loading.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use super::Catalog;
use crate::binary::ModuleKind;
use crate::symbol::{Detail, Query, Symbolizer};

/// A symbolizer that works ahead on rayon's pool. That only fills its memos, so no result changes.
pub struct Ahead {
    symbolizer: Arc<Symbolizer>,
    /// Each task holds a sender, so the channel closes when all have ended.
    tasks: Option<(Sender<()>, Receiver<()>)>,
    locations_seen: usize,
    /// By module.
    has_begun: Vec<bool>,
}

impl Ahead {
    pub fn new(symbolizer: Symbolizer) -> Self {
        Self {
            symbolizer: symbolizer.into(),
            tasks: None,
            locations_seen: 0,
            has_begun: Vec::new(),
        }
    }

    /// Begins with the binaries that the catalog's new locations are the first in.
    pub fn prepare(&mut self, catalog: &Catalog, detail: Detail) {
        self.has_begun.resize(catalog.modules.len(), false);
        let seen = std::mem::replace(&mut self.locations_seen, catalog.locations.len());
        for place in catalog.locations[seen..].iter().map(|location| location.place) {
            let module = &catalog.modules[place.module.0 as usize];
            let is_file = module.key.kind == ModuleKind::File;
            if std::mem::replace(&mut self.has_begun[place.module.0 as usize], true)
                || !is_file && !module.key.is_kernel()
            {
                continue;
            }
            let symbolizer = self.symbolizer.clone();
            let module = module.clone();
            let under_way = self.tasks.get_or_insert_with(channel).0.clone();
            rayon::spawn(move || {
                let _phase = tracing::info_span!("report.symbolize").entered();
                if !is_file {
                    let query = Query { offset: place.offset, epoch: place.epoch };
                    symbolizer.resolve(&module.key, &[query], Detail::Functions);
                } else if let (Ok(names), Detail::Lines) = (symbolizer.names(&module.key), detail) {
                    // This expands compressed sections.
                    names.binary().dwarf_for_lines();
                }
                drop(symbolizer);
                drop(under_way);
            });
        }
    }

    /// The symbolizer, once no task uses it.
    pub fn exclusive(&mut self) -> &mut Symbolizer {
        if let Some((sender, all_ended)) = self.tasks.take() {
            drop(sender);
            let _ = all_ended.recv();
        }
        Arc::get_mut(&mut self.symbolizer).expect("every task has dropped its share")
    }
}

impl Deref for Ahead {
    type Target = Symbolizer;

    #[inline]
    fn deref(&self) -> &Symbolizer {
        &self.symbolizer
    }
}
