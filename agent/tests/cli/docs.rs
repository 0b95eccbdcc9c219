//! The manual agrees with the product.

use std::process::Command;

use serde_json::Value;

use crate::node::{BINARY, Node, in_crate, run, tree};

fn pages() -> Vec<(String, String)> {
    let pages =
        tree(&in_crate("../docs")).into_iter().map(|(name, bytes)| (name, String::from_utf8(bytes).unwrap()));
    pages.chain([("README.md".into(), std::fs::read_to_string(in_crate("../README.md")).unwrap())]).collect()
}

fn schema() -> Value {
    serde_json::from_str(&run(Command::new(BINARY).arg("schema")).out).unwrap()
}

/// A block that is only part of a spec is laid over a whole one.
#[test]
fn every_spec_that_the_docs_show_is_valid() {
    let schema = schema();
    let mut checked = 0;
    for (page, text) in pages() {
        for block in text.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            let has_key = |key: &str| block.lines().any(|line| line.starts_with(&format!("{key}:")));
            let node = Node::case("single-vcenter");
            node.write("block", block);
            let mut command = Command::new(BINARY);
            command.arg("validate").current_dir(node.path(""));
            if block.contains("#cloud-config") {
                command.args(["--user-data", "block"]);
            } else if has_key("role") && has_key("provider") {
                command.args(["--config", "block"]);
            } else if schema["properties"].as_object().unwrap().keys().any(|key| has_key(key)) {
                command.args(["--config", crate::node::SPEC, "--config", "block"]);
            } else {
                continue;
            }
            let ran = run(&mut command);
            assert_eq!(ran.code, 0, "{page}:\n{block}\n{}", ran.err);
            checked += 1;
        }
    }
    assert!(checked >= 10, "only {checked} blocks were found");
}

#[test]
fn the_reference_names_every_key() {
    let reference = std::fs::read_to_string(in_crate("../docs/spec.md")).unwrap();
    let mut pending = vec![schema()];
    while let Some(schema) = pending.pop() {
        for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
            assert!(
                ["`", "."].iter().any(|end| reference.contains(&format!("{key}{end}")))
                    || key == "file"
                    || key.ends_with('+'),
                "docs/spec.md lacks `{key}`"
            );
            pending.extend((key != "rke2").then(|| inner.clone()));
        }
        pending.extend(schema["anyOf"].as_array().into_iter().flatten().cloned());
        pending.extend(["items", "additionalProperties"].iter().filter_map(|key| schema.get(key)).cloned());
    }
}

#[test]
fn every_link_leads_somewhere() {
    for (page, text) in pages() {
        let folder = in_crate(if page == "README.md" { ".." } else { "../docs" });
        for target in text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(target.contains("://") || folder.join(target).exists(), "{page} links to {target}");
        }
    }
}
