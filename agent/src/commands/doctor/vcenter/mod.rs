//! The vCenter checks: do what the CPI and the CSI will do, once, and say where they would fail.

mod addresses;
mod diagnose;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod inventory;
mod locate;
mod search;
mod storage;
mod tags;
mod zones;

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use tokio::time::Instant;

use self::addresses::AddressRule;
use self::inventory::Inventory;
use self::search::VmSearch;
use self::tags::Tags;
pub use self::tags::Zone;
use super::outcome::{Outcomes, Section, within};
use super::subject::CheckedNode;
use crate::clients::vcenter::refusals::Refusals;
use crate::clients::vcenter::reply::ServiceContent;
use crate::finding::catalog::vcenter::*;
use crate::node::vcenter_login::{LoginFailure, Visit, bad_reply};
use crate::spec::{Spec, VCenter, Vsphere};
use crate::util::backoff::Backoff;
use crate::util::root::Root;

/// A whole step may take this many times as long as one call.
const CALLS_PER_STEP: u32 = 6;

#[derive(Clone, Copy)]
pub struct Options {
    /// For one call.
    pub timeout: Duration,
    /// Send credentials that were refused before.
    pub retry_login: bool,
    /// How long to wait for VMware Tools' first report, which reaches vCenter a while after boot.
    pub tools_wait: Duration,
}

/// The visits to all vCenters. Their sessions outlive `examine`, so that `leave` can end them even if it was cut short.
pub struct VcenterChecks<'a> {
    vsphere: &'a Vsphere,
    rule: AddressRule,
    visits: Vec<Visit<'a>>,
    options: Options,
}

#[derive(Default)]
pub struct Examined {
    /// One for each vCenter, one for the subject's VM, and one for what the CSI needs of them all.
    pub sections: Vec<Section>,
    pub zone: Option<Zone>,
}

/// How far the visit to one vCenter has come.
struct Connection<'a> {
    visit: &'a Visit<'a>,
    outcomes: Outcomes,
    /// Dropped as soon as a step fails.
    service: Option<ServiceContent>,
}

/// What one vCenter told of the subject.
#[derive(Default)]
struct VcenterReport {
    outcomes: Outcomes,
    search: Option<VmSearch>,
    tags: Option<Tags>,
}

/// A vCenter that has answered the search.
struct Searched<'a> {
    visit: &'a Visit<'a>,
    service: &'a ServiceContent,
    inventory: &'a Inventory,
    tags: Option<&'a Tags>,
}

impl<'a> VcenterChecks<'a> {
    pub fn new(spec: &Spec, vsphere: &'a Vsphere, options: Options) -> Result<Self> {
        let visits = vsphere.vcenters.iter().map(|vcenter| Visit::new(vcenter, options.timeout));
        Ok(Self { vsphere, rule: AddressRule::of(spec), visits: visits.collect::<Result<_>>()?, options })
    }

    pub async fn examine(&self, root: &Root, subject: &CheckedNode) -> Examined {
        let mut all = join_all(self.visits.iter().map(|visit| self.greet(visit))).await;
        match within(self.step_limit(), Refusals::open(root)).await {
            Ok(mut refusals) => self.log_in(&mut all, &mut refusals).await,
            Err(error) => {
                let why = format!("no login was tried: {error:#}; run as root, and one doctor at a time");
                for each in &mut all {
                    each.service = None;
                    each.outcomes.could_not_check(&LOGIN, &why);
                }
            }
        }

        let (start, mut backoff) =
            (Instant::now(), Backoff::new(Duration::from_secs(1), Duration::from_secs(20)));
        let (answers, (vm, zone)) = loop {
            let answers = join_all(all.iter().map(|each| self.ask(each, subject))).await;
            let seen: Vec<_> = self.vsphere.vcenters.iter().zip(&answers).collect();
            let (vm, zone) = locate::examine(self.vsphere, subject, &self.rule, &seen);
            if !(vm.fails(&GUEST_NAME) || vm.fails(&GUEST_ADDRESSES))
                || start.elapsed() >= self.options.tools_wait
            {
                break (answers, (vm, zone));
            }
            backoff.wait().await;
        };

        let storage = self.examine_storage(&all, &answers).await;
        let storage = (!storage.0.is_empty()).then(|| Section::new("storage", "vSphere CSI", storage));

        let due = [CONNECT, TLS, LOGIN, API, DATACENTERS].into_iter();
        let due: Vec<_> = due
            .chain(self.vsphere.topology.as_ref().map(|_| TAG_CATEGORIES))
            .chain(self.storage_policy().map(|_| STORAGE_POLICY))
            .collect();
        let sections =
            all.into_iter().zip(answers).map(|(Connection { visit, mut outcomes, .. }, answer)| {
                outcomes.append(answer.outcomes);
                outcomes.abandon(&due, "an earlier step did not pass");
                Section::new("vcenter", &visit.address, outcomes)
            });
        Examined {
            sections: sections.chain([Section::new("vm", &subject.name, vm)]).chain(storage).collect(),
            zone,
        }
    }

    /// Logs out everywhere, and adds the outcome to each vCenter's section.
    pub async fn leave(&self, sections: &mut [Section]) {
        let verdicts = join_all(self.visits.iter().map(Visit::log_out)).await;
        for (section, verdict) in
            sections.iter_mut().filter(|section| section.area == "vcenter").zip(verdicts)
        {
            verdict.map(|verdict| section.checks.judge(&LOGOUT, verdict));
        }
    }

    async fn greet<'v>(&self, visit: &'v Visit<'v>) -> Connection<'v> {
        let mut outcomes = Outcomes::default();
        let service = visit.greet(|check, seen| outcomes.pass(check, seen)).await;
        let service = service.map_err(|finding| outcomes.found(finding)).ok();
        // The CPI alone also works on a lone ESXi host and on older releases.
        if let Some(service) = &service
            && self.vsphere.csi.enabled
        {
            outcomes.judge(&VERSION, diagnose::product(service));
        }
        Connection { visit, outcomes, service }
    }

    /// One at a time, because linked vCenters share their accounts and one count of bad logins.
    async fn log_in(&self, all: &mut [Connection<'_>], refusals: &mut Refusals) {
        let same_account =
            |a: &VCenter, b: &VCenter| a.username == b.username && a.password.expose() == b.password.expose();
        let mut refused_by: Vec<&Visit> = Vec::new();
        for Connection { visit, outcomes, service } in all {
            let Some(greeted) = service.take() else { continue };
            if let Some(other) = refused_by.iter().find(|other| same_account(other.vcenter, visit.vcenter)) {
                let why = format!(
                    "not tried: {} refused the same password, and may share the account",
                    other.address
                );
                outcomes.could_not_check(&LOGIN, why);
                continue;
            }
            let with_tags = self.vsphere.topology.is_some();
            match visit.log_in(&greeted, with_tags, refusals, self.options.retry_login).await {
                Ok(()) => {
                    outcomes.pass(&LOGIN, format!("logged in as {}", visit.vcenter.username));
                    *service = Some(greeted);
                }
                Err(LoginFailure::Refused(finding)) => {
                    outcomes.found(finding);
                    refused_by.push(visit);
                }
                Err(LoginFailure::Other(finding)) => outcomes.found(finding),
            }
        }
    }

    async fn ask(&self, connection: &Connection<'_>, subject: &CheckedNode) -> VcenterReport {
        let mut answer = VcenterReport::default();
        let Connection { visit: Visit { client, vcenter, .. }, service: Some(service), .. } = connection
        else {
            return answer;
        };
        let ask = async {
            let search = answer.search.insert(VmSearch::run(client, service, subject).await?);
            answer.outcomes.judge(&DATACENTERS, diagnose::datacenters(vcenter, &search.inventory));
            if let Some(topology) = &self.vsphere.topology {
                let tags = answer.tags.insert(Tags::fetch(client, topology, search.tagged_objects()).await?);
                answer.outcomes.judge(&TAG_CATEGORIES, diagnose::categories(topology, tags));
            }
            Ok(format!("API version {}", service.api_version))
        };
        let verdict = within(self.step_limit(), ask).await.map_err(|error| bad_reply(&error));
        if answer.outcomes.judge(&API, verdict).is_some()
            && let Some(policy) = self.storage_policy()
        {
            answer
                .outcomes
                .attempt(&STORAGE_POLICY, within(self.step_limit(), storage::policy(client, policy)).await);
        }
        answer
    }

    /// The checks that need every vCenter at once.
    async fn examine_storage(&self, all: &[Connection<'_>], reports: &[VcenterReport]) -> Outcomes {
        let searched = || -> Result<Vec<_>> {
            let each = all.iter().zip(reports).map(|(Connection { visit, service, .. }, report)| {
                let answered = service.as_ref().zip(report.search.as_ref());
                let (service, search) =
                    answered.with_context(|| format!("{} could not be searched", visit.address))?;
                Ok(Searched { visit, service, inventory: &search.inventory, tags: report.tags.as_ref() })
            });
            each.collect()
        };
        let mut outcomes = Outcomes::default();
        if let Some(topology) = &self.vsphere.topology
            && self.vsphere.csi.enabled
            && all.len() > 1
        {
            let examine = async { zones::examine(&searched()?, topology).await };
            outcomes.attempt(&ZONES, within(self.step_limit(), examine).await);
        }
        if let Some(url) = self.vsphere.storage_class().and_then(|class| class.datastore_url.as_deref()) {
            let examine = async { storage::datastore(&searched()?, url).await };
            outcomes.attempt(&DATASTORE, within(self.step_limit(), examine).await);
        }
        outcomes
    }

    fn storage_policy(&self) -> Option<&str> {
        self.vsphere.storage_class()?.storage_policy.as_deref()
    }

    fn step_limit(&self) -> Duration {
        self.options.timeout.saturating_mul(CALLS_PER_STEP)
    }
}
