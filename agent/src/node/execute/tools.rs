//! The wait for VMware Tools before the first start of a node whose provider ID is preset.
//!
//! The CPI looks such a Node's VM up once, when the Node appears, and fails unless Tools has reported by then.

use std::time::Duration;

use tokio::time::Instant;

/// Tools reports every 30 seconds, and the guest cannot see a report arrive.
const FIRST_REPORT: Duration = Duration::from_secs(35);
const LIMIT: Duration = Duration::from_mins(2);

#[derive(Default)]
pub struct ToolsWait {
    began: Option<Instant>,
    running_since: Option<Instant>,
}

impl ToolsWait {
    pub fn is_over(&mut self, is_running: bool, now: Instant) -> bool {
        self.running_since = is_running.then(|| self.running_since.unwrap_or(now));
        now >= *self.began.get_or_insert(now) + LIMIT
            || self.running_since.is_some_and(|since| now >= since + FIRST_REPORT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_ends_a_report_after_tools_starts_or_at_its_limit() {
        let end = |runs: fn(u64) -> bool| {
            let (mut wait, start) = (ToolsWait::default(), Instant::now());
            (0..).find(|second| wait.is_over(runs(*second), start + Duration::from_secs(*second)))
        };
        assert_eq!(end(|_| true), Some(35));
        assert_eq!(end(|second| second >= 4), Some(39));
        assert_eq!(end(|second| second != 19), Some(55));
        assert_eq!(end(|_| false), Some(120));
    }
}
