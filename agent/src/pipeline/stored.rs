//! The plan to keep or restore a stored generation, where the spec cannot be used.

use crate::decide::own_supervisor;
use crate::facts::Survey;
use crate::plan::Plan;
use crate::render::amend_config;
use crate::spec::{Secret, Token};
use crate::state::{Generation, State};
use crate::support::root::Root;

/// Since it was stored, the node may have founded its cluster, or the token may have been rotated.
pub fn plan(root: &Root, survey: &Survey, generation: &Generation, state: State) -> anyhow::Result<Plan> {
    let mut files = generation.load(root)?;
    amend_config(&mut files, |config| {
        if state.progress.member && config["server"].is_null() {
            config["server"] = own_supervisor(&state.pins.addresses).to_string().into();
        }
        let stored = config["token"].as_str().and_then(|text| Token::parse(&Secret::new(text)));
        if let (Some(stored), Some(used)) = (stored, &survey.facts.traces.token)
            && state.progress.is_stale(&stored, used)
        {
            config["token"] = used.text.expose().into();
        }
    })?;
    Plan::new(root, survey, files, state, false)
}
