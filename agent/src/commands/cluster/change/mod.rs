//! `cluster apply` and `cluster remove`: a new revision of a layer, from its proposal to the end of its rollout.

mod proposal;
mod summary;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use anyhow::bail;
use proposal::Proposal;

use super::args::LayerOptions;
use super::ask::{ANSWER_TIMEOUT, NodeReply, ask, selected};
use super::load_record;
use super::rollout::{Failures, RolloutRun, await_earlier_turns, report_halt, review, rollout_of};
use crate::clients::kubernetes::{Api, Journal, Node};
use crate::finding::catalog::node::CREDENTIAL;
use crate::node::layers::wire::{Answer, ClusterRecord, FORMAT, Layer, Subject};
use crate::node::layers::{Contents, set_up};
use crate::rke2::Role;
use crate::spec::{LayerFile, MAX_LAYER};
use crate::util::exit::{Exit, UsageError};
use crate::util::print::{complain, say};
use crate::util::root::read_limited;

pub fn layer_name(given: Option<String>, file: &Path) -> Result<String, UsageError> {
    let name = given.unwrap_or_else(|| file.file_stem().unwrap_or_default().to_string_lossy().into());
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if is_plain && name.len() <= 63 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(name);
    }
    Err(UsageError(format!(
        "`{name}` cannot name a layer; give a --name of up to 63 letters, digits, `-`, `_` and `.`"
    )))
}

/// `None` once the errors in the file have been printed.
pub fn read(path: &Path) -> Result<Option<LayerFile>, UsageError> {
    let text = if path == Path::new("-") {
        read_limited(io::stdin(), MAX_LAYER)
    } else {
        std::fs::File::open(path).and_then(|file| read_limited(file, MAX_LAYER))
    };
    let shown = path.display().to_string();
    let file =
        LayerFile::parse(&shown, text.map_err(|error| UsageError(format!("cannot read {shown}: {error}")))?);
    let errors = file.errors();
    errors.iter().for_each(complain);
    Ok(errors.is_empty().then_some(file))
}

/// With no `file`, the layer is removed.
pub async fn run(
    api: &Api,
    name: String,
    file: Option<LayerFile>,
    selector: Option<String>,
    options: &LayerOptions,
) -> anyhow::Result<Exit> {
    let record = load_record(api).await?;
    let proposal = Proposal::new(&record, &Contents::read(api, Role::Server).await?, name, file, selector)?;
    let layer = &proposal.layer;
    let everyone = api.nodes().await?;
    let names = |nodes: &[Node]| BTreeSet::from_iter(nodes.iter().map(|node| node.name().to_owned()));
    let chosen = match &*layer.selector {
        _ if layer.is_removed => BTreeSet::new(),
        "" => names(&everyone),
        selector => names(&selected(api, selector).await?),
    };
    let is_concerned = |node: &&Node| {
        chosen.contains(node.name())
            || Answer::on(node).is_some_and(|answer| answer.layers.contains_key(&layer.name))
    };
    let concerned: Vec<_> = everyone.iter().filter(is_concerned).cloned().collect();
    if layer.is_removed && concerned.is_empty() && record.latest(&layer.name).is_none() {
        bail!(UsageError(format!(
            "there is no layer named {}; `rke2-init cluster spec` lists them",
            layer.name
        )));
    }
    if !layer.is_removed && chosen.is_empty() {
        bail!(UsageError(format!("no node matches {}", layer.selector)));
    }

    await_earlier_turns(api, &record, options.rollout.timeout).await?;
    let replies = collect_plans(api, &proposal, &concerned, options).await?;
    let mut outline = proposal.outline(&record, &everyone, &chosen, &replies, options.confirm.as_deref());
    summary::print(&proposal, &replies);
    if let Some(exit) = review(api, &mut outline.schedule, &options.rollout).await? {
        return Ok(exit);
    }
    if outline.schedule.slots.is_empty()
        && record.rollout.is_none()
        && record.layers.get(&layer.name) == Some(layer)
    {
        say("Nothing to change.");
        return Ok(Exit::Done);
    }

    let subject =
        Subject::Layer(Layer { is_confirmed: layer.is_confirmed || outline.is_confirmed, ..layer.clone() });
    let run = RolloutRun::take_over(api, &record, &options.rollout).await?;
    let rollout = rollout_of(&record, subject.clone());
    let failures = run.carry_out(rollout, &outline.schedule, async || proposal.store(api).await).await?;
    let exit = if failures.is_empty() {
        run.finish(&subject).await?;
        let done =
            if layer.is_removed { "removed".into() } else { format!("at revision {}", layer.revision) };
        say(format_args!("The layer {} is {done}.", layer.name));
        Exit::Done
    } else {
        halt(api, &run, layer, &failures, &outline.untried_id).await?
    };
    Contents::prune(api).await?;
    Ok(exit)
}

/// The proposal is in the cluster only while the nodes are asked.
async fn collect_plans(
    api: &Api,
    proposal: &Proposal,
    nodes: &[Node],
    options: &LayerOptions,
) -> anyhow::Result<Vec<NodeReply>> {
    let layer = &proposal.layer;
    set_up(api).await?;
    Journal::update(api, |record: &mut ClusterRecord| {
        (record.format, record.proposal) = (FORMAT, Some(layer.clone()))
    })
    .await?;
    let replies = async {
        proposal.store(api).await?;
        ask(api, nodes, "", ANSWER_TIMEOUT.min(options.rollout.timeout)).await
    };
    let replies = replies.await;
    Journal::update(api, |record: &mut ClusterRecord| {
        drop(record.proposal.take_if(|proposed| proposed == layer))
    })
    .await?;
    Contents::prune(api).await?;
    replies
}

async fn halt(
    api: &Api,
    run: &RolloutRun<'_>,
    layer: &Layer,
    failures: &Failures,
    untried_id: &str,
) -> anyhow::Result<Exit> {
    let exit = report_halt(failures);
    if failures.values().any(|failure| failure.is(&CREDENTIAL)) {
        complain(format_args!(
            "To use the credential without a try, as for a locked account, add `--confirm {untried_id}`."
        ));
    }
    let record = load_record(api).await?;
    let is_unfinished =
        |revision: &String| record.layers.get(&layer.name).is_none_or(|it| !it.descends_from(revision));
    let answers: Vec<_> = api.nodes().await?.iter().filter_map(Answer::on).collect();
    let mut revisions = answers
        .iter()
        .filter_map(|answer| answer.layers.get(&layer.name).or(answer.dropped.get(&layer.name)));
    if !revisions.any(is_unfinished) {
        run.forget().await?;
        complain("Every node has the settings that it had before.");
    } else {
        complain(
            "Some nodes keep the change. Run the same command again, apply a corrected or the earlier file, or remove the layer.",
        );
    }
    Ok(exit)
}
