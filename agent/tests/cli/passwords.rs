//! Any password reaches the CPI and the CSI unchanged, or is refused by name.

use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::node::{Node, SPEC};

/// A quoted value by gcfg's rules, where anything but these four escapes is an error.
fn gcfg_value(ini: &str, key: &str) -> String {
    let line = ini.split('\n').find_map(|line| line.strip_prefix(&format!("{key} = \""))).unwrap();
    let (mut value, mut rest) = (String::new(), line.chars());
    loop {
        match rest.next().unwrap() {
            '"' => break assert_eq!(rest.as_str(), ""),
            '\\' => value.push(match rest.next().unwrap() {
                'n' => '\n',
                't' => '\t',
                plain @ ('"' | '\\') => plain,
                other => panic!("gcfg has no escape \\{other}"),
            }),
            '\r' | '\0' => panic!("gcfg cannot hold this character"),
            plain => value.push(plain),
        }
    }
    value
}

fn password() -> impl Strategy<Value = String> {
    let awkward = prop::sample::select(vec![
        "\"",
        "'",
        "\\",
        "\\n",
        "#",
        ";",
        " ",
        "%",
        "$",
        "{{",
        "}}",
        ": ",
        "*",
        "&",
        "\t",
        "\n",
        "\u{a0}",
        "\u{200b}",
        "\u{2028}",
        "\u{feff}",
        "\u{fffe}",
        "yes",
        "null",
        "1e3",
        "<no value>",
        "é",
        "🔑",
    ]);
    let piece = prop_oneof![3 => awkward.prop_map(String::from), 3 => "[ -~]{1,4}", 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..6).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_password_survives_or_is_refused(password in password()) {
        let node = Node::case("single-vcenter");
        let escaped: String = password.chars().map(|c| format!("\\U{:08x}", c as u32)).collect();
        node.write(SPEC, node.read(SPEC).replace("example-password", &format!("\"{escaped}\"")));
        let ran = node.run(&["apply"]);
        if password.is_empty() || password.contains(char::is_control) {
            ran.expect(2, "vsphere.vcenters[0].password");
        } else {
            ran.expect(0, "");
            let secret = &node.manifest("chart-rancher-vsphere-cpi")[0];
            let for_cpi = BASE64_STANDARD.decode(secret["data"]["vcenter.example.com.password"].as_str().unwrap()).unwrap();
            prop_assert_eq!(for_cpi, password.as_bytes());
            let secret = &node.manifest("chart-rancher-vsphere-csi")[0];
            prop_assert_eq!(gcfg_value(secret["stringData"]["csi-vsphere.conf"].as_str().unwrap(), "password"), password);
        }
    }
}
