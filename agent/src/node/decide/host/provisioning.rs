//! The first start waits while cloud-init or VMware's customisation is still going to change the host.

use std::time::Duration;

use crate::finding::Finding;
use crate::finding::catalog::host::{CLOUD_INIT, CUSTOMISATION, REBOOT};
use crate::node::observe::{CloudInit, Customisation, Provisioning};

/// `power_state` acts just after cloud-init has ended.
const POWER_STATE_DELAY: Duration = Duration::from_secs(10);
/// Tools waits for cloud-init, 30 seconds by default, and reboots. It can also be told not to reboot.
const REBOOT_DELAY: Duration = Duration::from_mins(2);
/// Some of Tools' failures leave its marker behind.
const LONGEST_CUSTOMISATION: Duration = Duration::from_mins(30);

impl Provisioning {
    /// `is_requested` says that `rke2-init apply` has asked for the start.
    pub fn waits(&self, is_requested: bool) -> Vec<Finding> {
        let mut found = Vec::new();
        let steps = &self.late_steps;
        let is_pending = match self.cloud_init {
            CloudInit::Off => false,
            CloudInit::Running => true,
            CloudInit::FinishedAgo(age) => steps.reboots() && age < POWER_STATE_DELAY,
        };
        if let Some(summary) = steps.summary()
            && is_pending
            && !(steps.runs_apply && is_requested)
        {
            let fix = "wait for `cloud-init status` to say done; if a command there waits for RKE2, \
                       run `rke2-init apply` before it";
            found.push(CLOUD_INIT.found(format!("cloud-init's final stage may still {summary}"), fix));
        }
        let customisation = match self.customisation {
            Customisation::RunningFor(age) if age < LONGEST_CUSTOMISATION => {
                Some("is changing the host's name and addresses")
            }
            Customisation::DoneAgo(age) if age < REBOOT_DELAY => Some("is about to reboot the host"),
            _ => None,
        };
        found.extend(customisation.map(|what| {
            let fix = "wait, or read /var/log/vmware-imc/toolsDeployPkg.log";
            CUSTOMISATION.found(format!("VMware's guest customisation {what}"), fix)
        }));
        if self.is_shutdown_scheduled {
            found.push(
                REBOOT.found("a shutdown is scheduled", "wait for it, or cancel it with `shutdown -c`"),
            );
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::LateSteps;

    fn ids(provisioning: Provisioning, is_requested: bool) -> Vec<String> {
        provisioning.waits(is_requested).into_iter().map(|finding| finding.id).collect()
    }

    #[test]
    fn cloud_init_is_waited_for_only_while_it_has_such_a_step_to_take() {
        let ago = |seconds| CloudInit::FinishedAgo(Duration::from_secs(seconds));
        for (script, cloud_init, is_requested, waits) in [
            ("touch /a", CloudInit::Running, false, false),
            ("mount -a", CloudInit::Running, false, true),
            ("mount -a", CloudInit::Running, true, true),
            ("mount -a", ago(0), false, false),
            ("mount -a; rke2-init apply --wait", CloudInit::Running, false, true),
            ("mount -a; rke2-init apply --wait", CloudInit::Running, true, false),
            ("reboot", ago(1), false, true),
            ("reboot", ago(11), false, false),
        ] {
            let late_steps = LateSteps::find(&[], vec![script.into()], |_| None);
            let found = ids(Provisioning { cloud_init, late_steps, ..Provisioning::default() }, is_requested);
            assert_eq!(found == [CLOUD_INIT.id], waits, "{script} {cloud_init:?} {is_requested}");
        }
    }

    #[test]
    fn the_wait_for_a_customisation_ends() {
        let waits =
            |customisation| ids(Provisioning { customisation, ..Provisioning::default() }, true).len();
        let minutes = Duration::from_mins;
        assert_eq!([1, 31].map(|age| waits(Customisation::RunningFor(minutes(age)))), [1, 0]);
        assert_eq!([1, 3].map(|age| waits(Customisation::DoneAgo(minutes(age)))), [1, 0]);
    }
}
