//! Laying one spec file over another: maps merge, `key+` appends, and anything else replaces.

use crate::util::yaml::{Map, Value, YamlNode};

pub fn merge(base: &mut Map, over: Map) {
    merge_keys(base, over, Keys::Ours);
}

/// Who chooses a map's keys, and so whether a final `+` may be part of one.
#[derive(Clone, Copy)]
enum Keys {
    Ours,
    /// Chart values and paths, such as `c++`.
    Users,
}

fn merge_keys(base: &mut Map, over: Map, keys: Keys) {
    let is_list = |node: &YamlNode| matches!(node.value, Value::List(_));
    for (key, node) in over {
        let appends = |name: &&str| match keys {
            Keys::Ours => true,
            Keys::Users => !name.ends_with('+') && (is_list(&node) || base.get(*name).is_some_and(is_list)),
        };
        match key.strip_suffix('+').filter(appends) {
            Some(key) => {
                let earlier = base.get(key).map_or(&[][..], YamlNode::items);
                let value = Value::List([earlier, node.items()].concat());
                base.insert(key.to_owned(), YamlNode { at: node.at, value });
            }
            // A heading whose entries are all commented out must not wipe an earlier file's.
            None if node.is_blank() && base.contains_key(&key) => {}
            None => replace(base, key, node, keys),
        }
    }
}

fn replace(base: &mut Map, key: String, node: YamlNode, keys: Keys) {
    let YamlNode { at, value: Value::Map(over) } = node else {
        base.insert(key, node);
        return;
    };
    let mut map = match base.get_mut(&key) {
        Some(YamlNode { value: Value::Map(earlier), .. }) => std::mem::take(earlier),
        _ => Map::new(),
    };
    // The keys of a registry's `rewrite` are regular expressions.
    let is_users = matches!(key.as_str(), "charts" | "files" | "rewrite");
    merge_keys(&mut map, over, if is_users { Keys::Users } else { keys });
    base.insert(key, YamlNode { at, value: Value::Map(map) });
}
