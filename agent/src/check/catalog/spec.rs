//! Checks on the spec alone.

checks! {
    SYNTAX = "spec.syntax", Fatal, "The spec is valid YAML within the limits";
}
