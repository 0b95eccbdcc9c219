//! `ceph status`, and whether it shows a cluster that can lose something.

use std::collections::BTreeMap;

use serde::Deserialize;

/// States that routine work adds to a placement group that has all its copies.
const HARMLESS_STATES: [&str; 6] = ["active", "clean", "scrubbing", "deep", "snaptrim", "snaptrim_wait"];

/// How to get past a warning that outlasts its cause, and so would hold us up long after all is well.
fn way_past(code: &str) -> Option<String> {
    if code == "BLUESTORE_SLOW_OP_ALERT" || code.ends_with("_STALLED_READ_ALERT") {
        // Without --sticky the mute ends when one more OSD is slow, as is likely while data moves.
        Some(format!(
            "one slow operation raises this for a day, so if the disks are sound, run `ceph health mute {code} 24h --sticky`"
        ))
    } else if matches!(code, "RECENT_CRASH" | "RECENT_MGR_MODULE_CRASH") {
        Some(
            "this stays for two weeks, so read `ceph crash ls-new`, then run `ceph crash archive-all`".into(),
        )
    } else {
        None
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct CephStatus {
    pub fsid: String,
    health: Health,
    quorum_names: Vec<String>,
    monmap: MonMap,
    pgmap: PgMap,
}

#[derive(Clone, Debug, Deserialize)]
struct Health {
    checks: BTreeMap<String, HealthCheck>,
}

#[derive(Clone, Debug, Deserialize)]
struct HealthCheck {
    summary: Summary,
    #[serde(default)]
    muted: bool,
}

#[derive(Clone, Debug, Deserialize)]
struct Summary {
    message: String,
}

#[derive(Clone, Debug, Deserialize)]
struct MonMap {
    num_mons: usize,
}

#[derive(Clone, Debug, Deserialize)]
struct PgMap {
    #[serde(default)]
    pgs_by_state: Vec<PgCount>,
}

#[derive(Clone, Debug, Deserialize)]
struct PgCount {
    state_name: String,
    count: usize,
}

impl PgCount {
    fn is_clean(&self) -> bool {
        let mut states = self.state_name.split('+');
        self.state_name.starts_with("active+clean") && states.all(|state| HARMLESS_STATES.contains(&state))
    }
}

impl CephStatus {
    pub fn monitors(&self) -> usize {
        self.monmap.num_mons
    }

    /// What keeps Ceph from being healthy. Muting a health check excuses neither a monitor nor a placement group.
    pub fn trouble(&self, wanted_monitors: usize) -> Option<String> {
        let mut troubles = Vec::new();
        let (in_quorum, monitors) = (self.quorum_names.len(), self.monitors().max(wanted_monitors));
        if in_quorum < monitors {
            troubles.push(format!("{in_quorum} of {monitors} monitors are in quorum"));
        }
        let unclean = self.pgmap.pgs_by_state.iter().filter(|group| !group.is_clean());
        troubles.extend(
            unclean.map(|group| format!("{} placement groups are {}", group.count, group.state_name)),
        );
        let checks = self.health.checks.iter().filter(|(_, check)| !check.muted);
        troubles.extend(checks.map(|(code, check)| match way_past(code) {
            Some(way) => format!("{code} ({}; {way})", check.summary.message),
            None => format!("{code} ({})", check.summary.message),
        }));
        (!troubles.is_empty()).then(|| troubles.join("; "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status(state: &str, muted: bool) -> CephStatus {
        warning("OSD_DOWN", state, muted)
    }

    fn warning(code: &str, state: &str, muted: bool) -> CephStatus {
        serde_json::from_value(json!({
            "fsid": "ours",
            "health": {"checks": {code: {"summary": {"message": "1 OSD"}, "muted": muted}}},
            "quorum_names": ["a", "b", "c"],
            "monmap": {"num_mons": 3},
            "pgmap": {"pgs_by_state": [{"state_name": state, "count": 4}]},
        }))
        .unwrap()
    }

    #[test]
    fn only_placement_groups_with_every_copy_in_place_are_clean() {
        for state in ["active+clean", "active+clean+scrubbing+deep", "active+clean+snaptrim"] {
            assert_eq!(status(state, true).trouble(3), None);
        }
        for state in
            ["active", "unknown", "active+clean+remapped", "stale+active+clean", "active+clean+inconsistent"]
        {
            assert_eq!(status(state, true).trouble(3), Some(format!("4 placement groups are {state}")));
        }
    }

    #[test]
    fn a_warning_that_outlasts_its_cause_comes_with_the_way_past_it() {
        for (code, way) in [
            ("BLUESTORE_SLOW_OP_ALERT", "`ceph health mute BLUESTORE_SLOW_OP_ALERT 24h --sticky`"),
            ("DB_DEVICE_STALLED_READ_ALERT", "`ceph health mute DB_DEVICE_STALLED_READ_ALERT 24h --sticky`"),
            ("RECENT_CRASH", "`ceph crash archive-all`"),
        ] {
            assert!(warning(code, "active+clean", false).trouble(3).unwrap().contains(way), "{code}");
        }
    }

    #[test]
    fn a_warning_or_a_monitor_that_rook_has_yet_to_replace_is_trouble() {
        assert_eq!(status("active+clean", false).trouble(3).unwrap(), "OSD_DOWN (1 OSD)");
        assert_eq!(status("active+clean", true).trouble(5).unwrap(), "3 of 5 monitors are in quorum");
    }
}
