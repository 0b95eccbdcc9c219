//! The fuzz targets. `tests/fuzz` runs them under libFuzzer, and `cargo test` on seeded mutations of their samples.

// A panic is how a target reports a fault.
#![allow(clippy::unwrap_used)]

mod nodes;
mod parsers;
mod samples;

use super::doctor::vcenter::fuzz as vcenter_fuzz;

pub struct FuzzTarget {
    pub name: &'static str,
    /// Good inputs to start from.
    pub samples: fn() -> Vec<Vec<u8>>,
    /// Says whether the input was understood, and panics at a fault.
    pub run: fn(&[u8]) -> bool,
    /// How many mutations `cargo test` tries.
    pub rounds: u64,
}

const fn target(
    name: &'static str,
    samples: fn() -> Vec<Vec<u8>>,
    run: fn(&[u8]) -> bool,
    rounds: u64,
) -> FuzzTarget {
    FuzzTarget { name, samples, run, rounds }
}

pub const FUZZ_TARGETS: [FuzzTarget; 16] = [
    target("yaml", samples::specs, parsers::yaml, 300),
    target("spec", samples::merged_specs, nodes::spec, 20),
    target("user-data", samples::user_data, nodes::user_data, 50),
    target("layer", samples::layers, parsers::layer, 200),
    target("import", samples::set_ups, nodes::import, 20),
    target("state", samples::states, nodes::state, 20),
    target("annotation", samples::annotations, parsers::annotation, 2_000),
    target("snapshot", samples::snapshots, parsers::snapshot, 100),
    target("log", samples::logs, parsers::log, 2_000),
    target("gcfg", samples::gcfg, parsers::gcfg, 2_000),
    target("token", samples::tokens, parsers::token, 20_000),
    target("thumbprint", samples::thumbprints, parsers::thumbprint, 2_000),
    target("serial", samples::serials, parsers::serial, 20_000),
    target("cron", samples::schedules, parsers::cron, 2_000),
    target("vcenter", vcenter_fuzz::samples, |body| !vcenter_fuzz::read_every_way(body).is_empty(), 2_000),
    target("ceph", samples::ceph, parsers::ceph, 2_000),
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::mutation::{mutated, seeds};

    #[test]
    fn each_target_understands_its_samples_and_survives_their_mutations() {
        for FuzzTarget { name, samples, run, rounds } in FUZZ_TARGETS {
            let samples = samples();
            for sample in &samples {
                assert!(run(sample), "{name} does not understand {}", String::from_utf8_lossy(sample));
            }
            for mut chance in seeds(rounds) {
                let text = mutated(&String::from_utf8_lossy(chance.choice(&samples).unwrap()), &mut chance);
                assert!(
                    std::panic::catch_unwind(|| run(text.as_bytes())).is_ok(),
                    "{name} fails on {text:?}"
                );
            }
        }
    }
}
