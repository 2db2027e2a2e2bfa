//! Which function a user means.

use std::cmp::Reverse;

use crate::load::{FunctionId, FunctionKind};
use crate::profile::Profile;

const OTHERS_LISTED: usize = 3;

/// A function to annotate.
#[derive(Clone, Debug)]
pub struct Choice {
    /// One that has code of its own.
    pub function: FunctionId,
    /// What the user should know of the choice.
    pub remarks: Vec<String>,
}

/// Why no function can be annotated.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ChoiceError {
    /// The profile is empty.
    #[error("there are no samples to annotate; loosen the filters, or record for longer")]
    NoSamples,
    /// The name is unknown.
    #[error("no sample is in a function called {name}; {}", advice(similar))]
    NoSuchFunction {
        /// What was asked for.
        name: String,
        /// Names that are spelt like it.
        similar: Vec<String>,
    },
}

fn advice(similar: &[String]) -> String {
    match similar {
        [] => "`selfprof report` lists those that have samples".into(),
        _ => format!("did you mean {}?", similar.join(" or ")),
    }
}

/// The functions that have samples of their own, by the first event's period, then the next's.
pub fn hottest(profile: &Profile) -> Vec<FunctionId> {
    ranked(profile, |_| true)
}

/// The hottest function that is called `name` or has it inlined; without a name, the hottest.
pub fn choose(profile: &Profile, name: Option<&str>) -> Result<Choice, ChoiceError> {
    let catalog = &profile.recording.catalog;
    let Some(name) = name else {
        let function = *hottest(profile).first().ok_or(ChoiceError::NoSamples)?;
        return Ok(Choice { function, remarks: Vec::new() });
    };
    let named = catalog.functions_named(name);
    let has_code = |id: &FunctionId| !matches!(catalog[*id].kind, FunctionKind::Inlined);
    let sampled = ranked(profile, |function| named.contains(&function));
    let Some(function) = sampled.first().copied().or_else(|| named.iter().copied().find(has_code))
    else {
        let similar = catalog.similar_names(name).into_iter().filter(|other| *other != name);
        let similar = similar.map(String::from).collect();
        return Err(ChoiceError::NoSuchFunction { name: name.into(), similar });
    };
    let mut remarks = Vec::new();
    if !named.contains(&function) {
        remarks.push(format!("{name} is inlined into {}, which is shown", catalog[function].name));
    }
    if sampled.len() > 1 {
        let describe =
            |id: &FunctionId| format!("{} in {}", catalog[*id].name, catalog.module_of(*id).name);
        let others: Vec<_> = sampled[1..].iter().take(OTHERS_LISTED).map(describe).collect();
        remarks.push(format!(
            "{} functions match {name}, and the hottest is shown; give a full name or --dsos for \
             another, such as {}",
            sampled.len(),
            others.join(", ")
        ));
    }
    Ok(Choice { function, remarks })
}

/// The functions with code of their own that hold samples of a wanted one.
pub(super) fn ranked(profile: &Profile, wanted: impl Fn(FunctionId) -> bool) -> Vec<FunctionId> {
    let catalog = &profile.recording.catalog;
    let mut periods = hashbrown::HashMap::<FunctionId, Vec<u64>>::new();
    for (index, event) in profile.events.iter().enumerate() {
        for entry in &event.entries {
            let Some((_, top)) = catalog.pop(entry.stack) else { continue };
            if catalog[top].frames.iter().any(|frame| wanted(frame.function)) {
                let sums = periods.entry(catalog[top].physical_function());
                let sums = sums.or_insert_with(|| vec![0; profile.events.len()]);
                sums[index] = sums[index].saturating_add(entry.weight.period);
            }
        }
    }
    let mut ranked: Vec<_> = periods.into_iter().map(|(id, sums)| (Reverse(sums), id)).collect();
    ranked.sort();
    ranked.into_iter().map(|(_, function)| function).collect()
}
