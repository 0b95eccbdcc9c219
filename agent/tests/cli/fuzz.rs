//! Seeded mutations of good input, for the parsers that are ours. `FUZZ_ROUNDS` asks for more.

use std::process::Command;

use fastrand::Rng;
use rke2_init::facts::dmi::parse_vmware_serial;
use rke2_init::spec::{Secret, Token};

use crate::node::{BINARY, Node, SPEC, run};

const PIECES: [&str; 30] = [
    "\n",
    "  ",
    "\t",
    ": ",
    "- ",
    "+",
    "[",
    "]",
    "{",
    "}",
    ",",
    "'",
    "\"",
    "&a ",
    "*a",
    "<<: *a",
    "? ",
    "|",
    "!!binary ",
    "---\n",
    "null",
    "::",
    "K10",
    "=",
    "-",
    "é",
    "\u{feff}",
    "\0",
    "4294967296",
    "/0",
];

fn mutated(text: &str, chance: &mut Rng) -> String {
    let mut letters: Vec<char> = text.chars().collect();
    for _ in 0..chance.usize(1..4) {
        let [at, from] = [(); 2].map(|()| chance.usize(..=letters.len()));
        let span = |start: usize, chance: &mut Rng| start..letters.len().min(start + chance.usize(..12));
        let (cut, copied) = (span(at, chance), span(from, chance));
        let piece: Vec<char> = if chance.bool() {
            PIECES[chance.usize(..PIECES.len())].chars().collect()
        } else {
            letters[copied].to_vec()
        };
        letters.splice(if chance.bool() { cut } else { at..at }, piece);
    }
    letters.into_iter().collect()
}

fn seeds(usual: u64) -> impl Iterator<Item = Rng> {
    let factor = std::env::var("FUZZ_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    (0..usual * factor).map(Rng::with_seed)
}

#[test]
fn a_serial_that_is_accepted_holds_exactly_its_uuid() {
    for mut chance in seeds(20_000) {
        let serial = mutated("VMware-42 34 f3 76 a7 6a b1 ba-b3 74 0c 37 a1 41 3b 70", &mut chance);
        if let Some(uuid) = parse_vmware_serial(&serial) {
            assert_eq!(
                serial.trim().replace([' ', '-'], "").to_lowercase(),
                format!("vmware{}", uuid.simple())
            );
        }
    }
}

#[test]
fn a_token_that_is_accepted_ends_in_its_credential() {
    let secure = format!("K10{}::server:pass:word", "0f".repeat(32));
    for mut chance in seeds(20_000) {
        let text =
            mutated(chance.choice([&secure, "K10::abcdef.0123456789abcdef", "plain"]).unwrap(), &mut chance);
        if let Some(token) = Token::parse(&Secret::new(&text)) {
            assert!(
                text.trim().ends_with(token.credential.secret()) && !token.credential.secret().is_empty(),
                "{text:?}"
            );
            assert_eq!(token.is_secure(), text.trim().starts_with("K10"), "{text:?}");
        }
    }
}

/// Under a cap of 512 MiB and 5 s of CPU, which a run that ends by a signal or a panic has broken.
fn capped_plan(node: &Node) -> crate::node::Ran {
    let mut command = Command::new("prlimit");
    let ran = run(command.args(["--as=536870912", "--cpu=5", BINARY, "plan", "--root"]).arg(node.path("")));
    assert!(
        matches!(ran.code, 0 | 2 | 3),
        "{ran:?}\n{:?}",
        node.files().into_values().map(String::from_utf8).collect::<Vec<_>>()
    );
    ran
}

#[test]
fn a_thumbprint_is_written_in_the_one_spelling_or_refused() {
    let node = Node::case("single-vcenter");
    let spec = node.read(SPEC);
    let good = spec.split('"').nth(1).unwrap();
    for mut chance in seeds(100) {
        let given = serde_json::to_string(&mutated(good, &mut chance)).unwrap();
        node.write(SPEC, spec.replace(&format!("\"{good}\""), &given));
        let ran = capped_plan(&node);
        let written = ran.out.split("thumbprint: \"").nth(1).and_then(|rest| rest.split('"').next());
        assert!(
            written.map_or(ran.code == 2, |written| matches!(written.len(), 59 | 95)
                && written == written.to_uppercase()),
            "{given}"
        );
    }
}

#[test]
fn merged_specs_are_planned_or_refused() {
    let node = Node::case("two-vcenters");
    let spec = node.read(SPEC);
    let mut codes = std::collections::BTreeSet::new();
    for mut chance in seeds(300) {
        node.amend(&mutated(&spec.replace("tls-san:", "tls-san+:"), &mut chance));
        codes.insert(capped_plan(&node).code);
    }
    assert!(codes.contains(&0) && codes.contains(&2), "{codes:?}");
}
