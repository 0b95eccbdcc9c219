//! The daemon's link to the cluster. It watches its own Node, and sends nothing while that stays as it is.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde_json::json;

use super::duty::{CatchUp, Duty, LayerChange, OwnTurn, Stage};
use super::follow::follow;
use super::wire::{ANSWER, Answer, ClusterRecord, Layer, NodePlan, PING, Task, Turn};
use super::{Contents, Member, Signals, answer, preview};
use crate::clients::kubernetes::{Api, Journal, Labels, Node, config, is_denied};
use crate::finding::catalog::layer::NODE;
use crate::node::observe::AdminFiles;
use crate::rke2::Role;
use crate::spec::{HeldLayer, HeldLayers};
use crate::util::backoff::Backoff;
use crate::util::root::Root;

const NODES: &str = "/api/v1/nodes";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
/// Work that ends within this time needs no answer that says it is under way.
const QUICK_WORK: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(15));

struct Link<'a> {
    root: &'a Root,
    member: &'a Member,
    signals: &'a Signals,
    api: Api,
}

/// The parts of its Node whose change calls for an answer.
#[derive(PartialEq)]
struct Trigger {
    uid: String,
    labels: Labels,
    ping: Option<String>,
}

impl Trigger {
    fn of(Node { metadata, .. }: &Node) -> Self {
        let ping = metadata.annotation(PING).map(String::from);
        Self { uid: metadata.uid.clone(), labels: metadata.labels.clone(), ping }
    }
}

pub async fn keep(root: &Root, member: &Member, signals: &Signals) -> ! {
    let mut backoff = AFTER_FAILURE;
    loop {
        let began = Instant::now();
        // An API server that is away is RKE2's trouble, and `status` shows it.
        let Err(error) = session(root, member, signals).await;
        tracing::debug!("no link to the cluster: {error:#}");
        if began.elapsed() > REQUEST_TIMEOUT * 3 {
            backoff = AFTER_FAILURE;
        }
        backoff.wait().await;
    }
}

async fn session(root: &Root, member: &Member, signals: &Signals) -> anyhow::Result<!> {
    let config = config(&root.join(&member.kubeconfig), REQUEST_TIMEOUT).await?;
    let mut for_watching = config.clone();
    for_watching.read_timeout = None;
    let watcher = Api::new(for_watching)?;
    let link = Link { root, member, signals, api: Api::new(config)? };
    let mut handled = None;
    loop {
        let snapshot = link.api.snapshot::<Node>(NODES, &format!("metadata.name={}", member.name)).await?;
        link.respond_if_new(snapshot.items.first(), &mut handled).await?;
        let mut events = watcher.events(&snapshot.watch).await?;
        loop {
            tokio::select! {
                event = events.next::<Node>() => match event? {
                    Some(event) if handled == Some(Trigger::of(&event.object)) => continue,
                    Some(_) => {}
                    None => break,
                },
                () = signals.work_is_done.notified() => handled = None,
            }
            // An event may be older than this node's own last answer.
            let node = link.api.get::<Node>(&Node::path(&member.name)).await?;
            link.respond_if_new(node.as_ref(), &mut handled).await?;
        }
    }
}

/// The API server matches the selector, so that it means just what it means to kubectl.
pub async fn selects(api: &Api, layer: &Layer, node: &str) -> anyhow::Result<bool> {
    let filters = [("fieldSelector", &*format!("metadata.name={node}")), ("labelSelector", &layer.selector)];
    Ok(!layer.is_removed
        && (layer.selector.is_empty() || !api.list::<Node>(NODES, &filters).await?.is_empty()))
}

impl Link<'_> {
    async fn respond_if_new(&self, node: Option<&Node>, handled: &mut Option<Trigger>) -> anyhow::Result<()> {
        if let Some(node) = node.filter(|node| *handled != Some(Trigger::of(node))) {
            self.respond(node).await?;
            *handled = Some(Trigger::of(node));
        }
        Ok(())
    }

    async fn respond(&self, node: &Node) -> anyhow::Result<()> {
        let record = self.record().await?;
        let abstains = self.member.abstains().map(String::from).or(record.check_format().err());
        let mut plan = None;
        if abstains.is_none() {
            let contents = self.contents(&record).await?;
            while self.take_duty(&record, &contents).await?
                && tokio::time::timeout(QUICK_WORK, self.signals.work_is_done.notified()).await.is_ok()
            {
            }
            if let Some(layer) = &record.proposal {
                plan = Some(self.plan(layer, &contents).await?);
            }
        }
        let ping = node.metadata.annotation(PING).unwrap_or_default();
        let answer = Answer {
            abstains,
            plan,
            ..answer::compose(self.root, self.member, ping, Answer::on(node)).await?
        };
        if Answer::on(node).as_ref() == Some(&answer) {
            return Ok(());
        }
        let change = json!({"metadata": {"annotations": {ANSWER: serde_json::to_string(&answer)?}}});
        self.api.patch(&Node::path(&self.member.name), change).await
    }

    /// Until the first rollout there is neither a record nor the right to look for one.
    async fn record(&self) -> anyhow::Result<ClusterRecord> {
        let load = async || Journal::load(&self.api).await.map(|journal| journal.record);
        match load().await {
            Err(error) if is_denied(&error) => {
                // An API server that is still starting denies what it will soon allow.
                self.api.require_ready().await?;
                load().await.or_else(|error| {
                    if is_denied(&error) { Ok(ClusterRecord::default()) } else { Err(error) }
                })
            }
            record => record,
        }
    }

    async fn contents(&self, record: &ClusterRecord) -> anyhow::Result<Contents> {
        match self.member.role {
            _ if record.named_layers().next().is_none() => Ok(Contents::default()),
            Role::Agent => Contents::read(&self.api, Role::Agent).await,
            Role::Server => {
                let admin = config(&AdminFiles::find(self.root).kubeconfig, REQUEST_TIMEOUT).await?;
                Contents::read(&Api::new(admin)?, Role::Server).await
            }
        }
    }

    /// What a revision gives this node. The inner error is that the cluster has lost its text.
    async fn held(&self, layer: &Layer, contents: &Contents) -> anyhow::Result<anyhow::Result<HeldLayer>> {
        let text =
            if selects(&self.api, layer, &self.member.name).await? { contents.text(layer) } else { Ok(None) };
        Ok(text.map(|text| HeldLayer { revision: layer.revision.clone(), text, is_unknown: false }))
    }

    async fn plan(&self, layer: &Layer, contents: &Contents) -> anyhow::Result<NodePlan> {
        let plan = match self.held(layer, contents).await? {
            Ok(held) => preview::of(self.root, &layer.name, &held).await.plan,
            Err(error) => NodePlan {
                findings: vec![NODE.found(error.to_string(), "run the command again")],
                ..NodePlan::default()
            },
        };
        Ok(NodePlan { revision: layer.revision.clone(), ..plan })
    }

    /// Whether there is new work.
    async fn take_duty(&self, record: &ClusterRecord, contents: &Contents) -> anyhow::Result<bool> {
        let mut duty = Duty::load(self.root)?;
        if !duty.is_idle() {
            return Ok(false);
        }
        let held = match HeldLayers::read(self.root) {
            Err(error) if error.kind() == ErrorKind::InvalidData => None,
            held => Some(held?),
        };
        let last = duty.turn.as_ref().map(|turn| turn.id.clone());
        match (record.turns.get(&self.member.name).filter(|turn| turn.after == last), &held) {
            (Some(turn), Some(held)) => duty.turn = Some(self.own_turn(turn, held, record, contents).await?),
            _ => duty.catch_up = self.catch_up(held, record, contents).await?,
        }
        let is_new = duty.catch_up.is_some() || duty.turn.as_ref().map(|turn| &turn.id) != last.as_ref();
        if is_new {
            duty.save(self.root)?;
            self.signals.work_is_due.notify_one();
        }
        Ok(is_new)
    }

    async fn own_turn(
        &self,
        turn: &Turn,
        held: &HeldLayers,
        record: &ClusterRecord,
        contents: &Contents,
    ) -> anyhow::Result<OwnTurn> {
        let mut own =
            OwnTurn { id: turn.id.clone(), task: turn.task.clone(), stage: Stage::Begun, change: None };
        if let Task::Apply { .. } = turn.task {
            let layer = record.unfinished_layer().context("the record has a turn and no layer for it")?;
            match self.held(layer, contents).await? {
                Ok(next) => {
                    let preview::Preview { is_reversible, credentials, .. } =
                        preview::of(self.root, &layer.name, &next).await;
                    let (name, previous) = (layer.name.clone(), held.0.get(&layer.name).cloned());
                    own.change = Some(LayerChange { name, next, previous, is_reversible, credentials });
                }
                Err(error) => {
                    own.stage = Stage::Failed(NODE.found(error.to_string(), "run the command again"))
                }
            }
        }
        Ok(own)
    }

    /// `held` is `None` if the node's copy is damaged.
    async fn catch_up(
        &self,
        held: Option<HeldLayers>,
        record: &ClusterRecord,
        contents: &Contents,
    ) -> anyhow::Result<Option<CatchUp>> {
        let own = held.clone().unwrap_or_default();
        let mut finished = HeldLayers::default();
        for (name, layer) in &record.layers {
            // A text that the cluster has lost is no removal.
            let given = self.held(layer, contents).await?.ok().or_else(|| own.0.get(name).cloned());
            finished = finished.with(name, given.as_ref());
        }
        let layers = follow(&own, finished, record);
        let mut changed =
            record.layers.values().filter(|layer| own.0.get(&layer.name) != layers.0.get(&layer.name));
        let is_confirmed = changed.any(|layer| layer.is_confirmed);
        Ok((held.as_ref() != Some(&layers)).then_some(CatchUp { layers, is_confirmed }))
    }
}
