//! Whether there would be something to restore.

use std::time::Duration;

use super::outcome::{Outcomes, Section};
use crate::finding::catalog::restore::{AGE, BUCKET};
use crate::node::observe::Observation;
use crate::node::snapshots::Snapshots;
use crate::rke2::{key, paths};
use crate::spec::Spec;
use crate::util::root::Root;

const HOUR: Duration = Duration::from_hours(1);

/// Only for a server that has etcd's data.
pub async fn examine(root: &Root, spec: &Spec, observed: &Observation) -> Option<Section> {
    if !observed.facts.rke2_state.etcd_member {
        return None;
    }
    let settings = observed.facts.effective(spec);
    let snapshots = Snapshots::of(root, spec, &settings);
    let mut outcomes = Outcomes::default();
    let (listed, unlisted) = match snapshots.list(root).await {
        Ok(listing) => listing,
        Err(error) => {
            outcomes.could_not_check(&AGE, format!("{error:#}"));
            return Some(Section::new("snapshots", "", outcomes));
        }
    };
    // A copy on this disk is lost with the server.
    let in_bucket_only = snapshots.bucket().is_some() && unlisted.is_none();
    match (unlisted, snapshots.bucket()) {
        (Some(_), _) if settings.has(key!("etcd-s3-config-secret")) => {}
        (Some(finding), _) => outcomes.found(finding),
        (None, Some(bucket)) => outcomes.pass(&BUCKET, format!("{} can be listed", bucket.location())),
        (None, None) => {}
    }
    // RKE2's own schedule is twice a day. Another may be weekly.
    let hours = if settings.has(key!("etcd-snapshot-schedule-cron")) { 8 * 24 } else { 25 };
    let joined = root.join(observed.data_dir.join(paths::ETCD_NAME)).metadata().and_then(|it| it.modified());
    let is_young = joined.is_ok_and(|joined| joined.elapsed().unwrap_or_default() < HOUR * hours);
    let place = if in_bucket_only { "in the bucket" } else { "on this server" };
    let newest = listed.iter().find(|snapshot| snapshot.path.is_none() || !in_bucket_only);
    let seen = newest.map_or(format!("there is no snapshot {place} yet"), |newest| {
        format!("the newest snapshot {place} is {} old", newest.age_in_words())
    });
    if newest.map_or(is_young, |newest| newest.age() < HOUR * hours) {
        outcomes.pass(&AGE, seen);
    } else {
        let fix =
            "run `rke2 etcd-snapshot save`; `kubectl get etcdsnapshotfile -o yaml` says why one has failed";
        outcomes.found(AGE.found(seen, fix));
    }
    Some(Section::new("snapshots", "", outcomes))
}
