//! The one module that knows YAML.

mod emit;
mod go;
mod parse;
mod tree;

pub use emit::{emit, emit_all};
pub use go::go_text;
pub use parse::{parse, parse_at, to_json_documents};
pub use tree::{Map, Place, Style, Value, YamlNode, boolean};
