//! Whether the OSDs that stay can take all the data under every pool's CRUSH rule.

use std::collections::{BTreeMap, BTreeSet};

use crate::clients::ceph::{Crush, Osd, OsdId, Pool, Usage};

/// One `take` of a CRUSH rule: a subtree, and how many items of which type to choose at each level below it.
#[derive(PartialEq)]
struct Descent<'a> {
    root: i64,
    root_name: &'a str,
    choices: Vec<(i64, &'a str)>,
}

struct Remainder<'a> {
    crush: &'a Crush,
    usage: &'a Usage,
    osds: BTreeMap<OsdId, &'a Osd>,
    leaving: &'a [OsdId],
}

/// One line for each way in which the data would not fit.
pub fn shortfalls(crush: &Crush, usage: &Usage, leaving: &[OsdId]) -> BTreeSet<String> {
    let osds = usage.osds.iter().map(|osd| (osd.id, osd)).collect();
    let remainder = Remainder { crush, usage, osds, leaving };
    usage.pools.iter().filter_map(|pool| remainder.shortfall(pool)).collect()
}

fn size(bytes: f64) -> String {
    let mebibytes = bytes / f64::from(1 << 20);
    if mebibytes < 10240.0 { format!("{mebibytes:.0} MiB") } else { format!("{:.0} GiB", mebibytes / 1024.0) }
}

impl Remainder<'_> {
    fn descents(&self, pool: &Pool) -> Vec<Descent<'_>> {
        let mut descents = Vec::new();
        let rules = self.crush.rules.iter().filter(|rule| rule.rule_id == pool.crush_rule);
        for step in rules.flat_map(|rule| &rule.steps) {
            if step.op == "take" {
                descents.push(Descent { root: step.item, root_name: &step.item_name, choices: Vec::new() });
            } else if step.op.starts_with("choose")
                && let Some(descent) = descents.last_mut()
            {
                descent.choices.push((step.num, &step.r#type));
            }
        }
        descents
    }

    fn osds_below(&self, id: i64) -> impl Iterator<Item = &Osd> {
        self.crush.below(id, "osd").into_iter().filter_map(|id| self.osds.get(&id).copied())
    }

    /// The bytes that fit below `id` before Ceph calls it nearly full.
    fn room(&self, id: i64) -> f64 {
        let staying = self.osds_below(id).filter(|osd| osd.takes_data() && !self.leaving.contains(&osd.id));
        staying.map(|osd| osd.kb as f64 * 1024.0 * self.usage.nearfull_ratio).sum()
    }

    /// How many copies the choices can place below `id`. A count of zero or less is relative to the pool's size.
    fn places(&self, id: i64, choices: &[(i64, &str)], pool: &Pool) -> i64 {
        let Some((&(count, type_name), deeper)) = choices.split_first() else {
            return i64::from(self.room(id) > 0.0);
        };
        let mut places: Vec<_> =
            self.crush.below(id, type_name).into_iter().map(|item| self.places(item, deeper, pool)).collect();
        places.sort_unstable();
        let count = if count > 0 { count } else { pool.size.saturating_add(count) };
        places.iter().rev().take(count.try_into().unwrap_or(0)).sum()
    }

    fn shortfall(&self, pool: &Pool) -> Option<String> {
        let descents = self.descents(pool);
        let is_touched =
            |descent: &&Descent| self.osds_below(descent.root).any(|osd| self.leaving.contains(&osd.id));
        let first = descents.iter().find(is_touched)?;
        let places: i64 =
            descents.iter().map(|descent| self.places(descent.root, &descent.choices, pool)).sum();
        if places < pool.size {
            let domain = first.choices.last().map_or("osd", |&(_, type_name)| type_name);
            return Some(format!(
                "pool {} needs {} failure domains of type {domain} under {}, and {places} would stay",
                pool.pool_name, pool.size, first.root_name
            ));
        }
        let overflow = descents.iter().filter(is_touched).find_map(|descent| self.overflow(descent));
        overflow.or_else(|| self.imbalance(pool, &descents))
    }

    fn overflow(&self, descent: &Descent) -> Option<String> {
        let used: f64 = self.osds_below(descent.root).map(|osd| osd.kb_used as f64 * 1024.0).sum();
        let room = self.room(descent.root);
        (used > room).then(|| {
            format!(
                "{} holds {}, and the OSDs that stay are nearly full at {}",
                descent.root_name,
                size(used),
                size(room)
            )
        })
    }

    /// A failure domain takes one copy at most, so a large one cannot make up for a small one.
    fn imbalance(&self, pool: &Pool, descents: &[Descent]) -> Option<String> {
        let [Descent { root, choices, .. }] = descents else { return None };
        let [(_, domain)] = choices[..] else { return None };
        let alike = self
            .usage
            .pools
            .iter()
            .filter(|other| other.size >= pool.size && self.descents(other) == descents);
        let used: f64 = alike.map(|other| other.bytes_used as f64).sum();
        let copy = used / pool.size as f64;
        let room: f64 = self.crush.below(*root, domain).into_iter().map(|id| self.room(id).min(copy)).sum();
        (used.round() > room.round()).then(|| {
            format!(
                "fewer than {} failure domains of type {domain} would have room for a whole copy of {}",
                pool.size,
                size(copy)
            )
        })
    }
}
