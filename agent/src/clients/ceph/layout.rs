//! Where Ceph keeps its data: the CRUSH map, the OSDs and the pools.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::CephCommand;

/// In the CRUSH map an OSD has its own number and a bucket a negative one.
pub type OsdId = i64;

/// `ceph osd crush dump`. It includes a shadow tree for each device class, such as `default~ssd`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Crush {
    buckets: Vec<Bucket>,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, Deserialize)]
struct Bucket {
    id: i64,
    name: String,
    type_name: String,
    items: Vec<Item>,
}

#[derive(Clone, Debug, Deserialize)]
struct Item {
    id: i64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Rule {
    pub rule_id: i64,
    pub steps: Vec<RuleStep>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct RuleStep {
    pub op: String,
    pub item: i64,
    pub item_name: String,
    pub num: i64,
    pub r#type: String,
}

impl Crush {
    /// The items of one type at or below `id`, each once, also in a map that has a loop.
    pub fn below(&self, id: i64, type_name: &str) -> Vec<i64> {
        let (mut found, mut seen, mut open) = (Vec::new(), BTreeSet::new(), vec![id]);
        while let Some(id) = open.pop() {
            match self.buckets.iter().find(|bucket| bucket.id == id) {
                _ if !seen.insert(id) => {}
                _ if id >= 0 => found.extend((type_name == "osd").then_some(id)),
                Some(bucket) if bucket.type_name == type_name => found.push(id),
                Some(bucket) => open.extend(bucket.items.iter().rev().map(|item| item.id)),
                None => {}
            }
        }
        found
    }

    /// Each host's name and OSDs.
    pub fn hosts(&self) -> BTreeMap<&str, Vec<OsdId>> {
        let hosts =
            self.buckets.iter().filter(|bucket| bucket.type_name == "host" && !bucket.name.contains('~'));
        hosts.map(|host| (host.name.as_str(), self.below(host.id, "osd"))).collect()
    }
}

/// A row of `ceph osd df`.
#[derive(Clone, Debug, Deserialize)]
pub struct Osd {
    pub id: OsdId,
    pub kb: u64,
    pub kb_used: u64,
    pub pgs: u64,
    crush_weight: f64,
    /// Zero when the OSD is out.
    reweight: f64,
    status: String,
}

impl Osd {
    pub fn takes_data(&self) -> bool {
        self.status == "up" && self.reweight > 0.0 && self.crush_weight > 0.0
    }

    pub fn is_emptied(&self) -> bool {
        self.reweight == 0.0 && self.crush_weight == 0.0 && self.pgs == 0
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Pool {
    pub pool_name: String,
    /// Replicas, or data and coding chunks.
    pub size: i64,
    pub crush_rule: i64,
    /// With every copy counted.
    #[serde(default)]
    pub bytes_used: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub osds: Vec<Osd>,
    pub pools: Vec<Pool>,
    pub nearfull_ratio: f64,
}

impl Usage {
    pub async fn read(ceph: &CephCommand) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct OsdDf {
            nodes: Vec<Osd>,
        }
        #[derive(Deserialize)]
        struct OsdDump {
            pools: Vec<Pool>,
            nearfull_ratio: f64,
        }
        #[derive(Deserialize)]
        struct Df {
            pools: Vec<PoolDf>,
        }
        #[derive(Deserialize)]
        struct PoolDf {
            name: String,
            stats: PoolStats,
        }
        #[derive(Deserialize)]
        struct PoolStats {
            bytes_used: u64,
        }

        let (osds, mut dump, df): (OsdDf, OsdDump, Df) =
            tokio::try_join!(ceph.ask(&["osd", "df"]), ceph.ask(&["osd", "dump"]), ceph.ask(&["df"]))?;
        for pool in &mut dump.pools {
            let row = df.pools.iter().find(|row| row.name == pool.pool_name);
            pool.bytes_used = row.map_or(0, |row| row.stats.bytes_used);
        }
        Ok(Self { osds: osds.nodes, pools: dump.pools, nearfull_ratio: dump.nearfull_ratio })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bucket_that_holds_itself_is_read_once() {
        let items = [0, -1, 1].map(|id| json!({"id": id}));
        let bucket = json!({"id": -1, "name": "a", "type_name": "host", "items": items});
        let crush: Crush = serde_json::from_value(json!({"buckets": [bucket], "rules": []})).unwrap();
        assert_eq!(crush.hosts()["a"], [0, 1]);
    }
}
