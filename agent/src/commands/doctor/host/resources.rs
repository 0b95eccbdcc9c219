//! Memory, CPUs and disk space.

use std::path::Path;

use anyhow::{Context, Result};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::commands::doctor::outcome::PassOrFinding;
use crate::finding::catalog::machine::{CPUS, DISK_SPACE, MEMORY};
use crate::rke2::paths;
use crate::util::root::Root;

/// RKE2 asks for 4 GB, of which the kernel and a crash kernel keep up to about a sixth.
const MIN_MEMORY_GIB: f64 = 3.3;
const MIN_CPUS: usize = 2;
/// Below this share, RKE2's kubelet evicts pods and taints the node.
const EVICTION_PERCENT: f64 = 5.0;
/// RKE2 states no minimum. This is our own allowance for pulling and unpacking an image.
const MIN_FREE_GIB: f64 = 2.0;

/// sysinfo knows only the live machine, so under `--root` these two read that folder's `proc`.
pub fn memory(root: &Root) -> Result<PassOrFinding> {
    let bytes = if root.is_live() {
        let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
        System::new_with_specifics(wanted)?.total_memory()
    } else {
        let table = root.text("/proc/meminfo")?.unwrap_or_default();
        table
            .split_whitespace()
            .nth(1)
            .context("there is no /proc/meminfo")?
            .parse::<u64>()?
            .saturating_mul(1024)
    };
    let gib = in_gib(bytes as f64);
    Ok(match gib >= MIN_MEMORY_GIB {
        true => Ok(format!("{gib:.1} GiB")),
        false => {
            Err(MEMORY
                .found(format!("the machine has {gib:.1} GiB, and RKE2 needs 4"), "give it 4 GB or more"))
        }
    })
}

pub fn cpus(root: &Root) -> Result<PassOrFinding> {
    let count = if root.is_live() {
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()))?.cpus().len()
    } else {
        let table = root.text("/proc/cpuinfo")?.context("there is no /proc/cpuinfo")?;
        table.lines().filter(|line| line.starts_with("processor")).count()
    };
    Ok(match count {
        count @ MIN_CPUS.. => Ok(format!("{count} CPUs")),
        count => {
            Err(CPUS.found(format!("the machine has {count} CPU, and RKE2 needs {MIN_CPUS}"), "give it more"))
        }
    })
}

/// On each file system that holds etcd, images or pods' volumes.
pub fn disk_space(root: &Root, data_dir: &Path) -> Result<PassOrFinding> {
    let mut least = f64::INFINITY;
    for folder in
        [data_dir.join(paths::CONTAINERD), data_dir.join(paths::SERVER_DB), paths::KUBELET_FOLDER.into()]
    {
        let space = root.space(&folder)?;
        let (gib, percent) = (in_gib(space.free as f64), 100.0 * space.free as f64 / space.total as f64);
        if gib < MIN_FREE_GIB || percent < EVICTION_PERCENT {
            return Ok(Err(DISK_SPACE.found(
                format!("{} has {gib:.1} GiB ({percent:.0}%) free", space.folder.display()),
                format!("free or add space: keep {MIN_FREE_GIB} GiB, and the kubelet evicts pods below {EVICTION_PERCENT}%"),
            )));
        }
        least = least.min(gib);
    }
    Ok(Ok(format!("{least:.1} GiB free")))
}

/// Rounded down to a tenth, so that a size just short of a limit does not print as the limit.
fn in_gib(bytes: f64) -> f64 {
    (bytes * 10.0 / f64::from(1 << 30)).floor() / 10.0
}
