//! `validate --user-data`.

use std::io::Write;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::node::{BINARY, Node, Ran, in_crate, run};

const GOOD: &str = "role: agent\nprovider: none\ncluster: {endpoint: kube.example.com, token: t}\n";

fn validate(user_data: &str) -> Ran {
    let scratch = Node::blank();
    scratch.write("user-data", user_data);
    run(Command::new(BINARY).args(["validate", "--user-data"]).arg(scratch.path("user-data")))
}

fn writing(entry: &str) -> String {
    format!("#cloud-config\nwrite_files:\n- path: /etc/rke2-init/config.yaml\n  {entry}\n")
}

#[test]
fn every_encoding_is_read() {
    for (spec, code) in [(GOOD.to_owned(), 0), (GOOD.replace("token", "tokn"), 2)] {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        packer.write_all(spec.as_bytes()).unwrap();
        let (plain, packed) =
            (BASE64_STANDARD.encode(&spec), BASE64_STANDARD.encode(packer.finish().unwrap()));
        for entry in [
            format!("content: {spec:?}"),
            format!("encoding: text/plain\n  content: {spec:?}"),
            format!("encoding: b64\n  content: {plain}"),
            format!("content: !!binary {plain}"),
            format!("encoding: gzip+b64\n  content: {packed}"),
            format!("encoding: gz+base64\n  content: {packed}"),
            format!("encoding: gzip\n  content: !!binary |\n    {packed}"),
        ] {
            validate(&writing(&entry)).expect(code, if code == 0 { "valid" } else { "cluster.tokn" });
        }
    }
}

#[test]
fn an_error_has_the_line_of_the_user_data() {
    validate(&writing("content: |\n    role: agent\n    provider: vmware"))
        .expect(2, "user-data:6: provider");
}

#[test]
fn user_data_that_delivers_no_spec_is_refused() {
    validate(&writing(&format!("content: {GOOD:?}")).replace("#cloud-config\n", ""))
        .expect(2, "#cloud-config");
    validate("#cloud-config\nhostname: a\n").expect(2, "writes no rke2-init spec");
    validate(&writing("encoding: b64\n  content: '!'")).expect(2, "not base64");
}

#[test]
fn the_examples_are_valid_without_a_warning() {
    for name in ["first-server", "joining-server", "worker", "control-host"] {
        let text = std::fs::read_to_string(in_crate(&format!("../cloud-init/{name}.yaml"))).unwrap();
        assert_eq!(validate(&text).expect(0, "valid").err, "", "{name}");
    }
}
