//! Files to `Spec`: read, merge, decode, check. Only a spec that passed every check gets out.

mod decode;
mod draft;
mod implied;
mod late_steps;
mod layers;
mod masker;
mod merge;
mod review;
mod rules;
mod sections;
mod sources;
mod stored;
mod strays;
mod user_data;
mod user_data_parts;
mod values;
mod write;

pub use decode::Decode;
pub use draft::Draft;
pub use implied::{PLATFORM_LABEL, configured_charts};
pub use late_steps::LateSteps;
pub use layers::{HeldLayer, HeldLayers, LAYERS_FILE, LayerFile, MAX_LAYER};
pub use masker::Masker;
pub use review::{Surroundings, on_joined_node};
pub use rules::{is_label_value, unfit_to_create};
pub use sections::*;
pub use sources::{CONFIG_FILE, DROP_IN_FOLDER, Inputs, MAX_FILE, is_spec_file};
pub use stored::StoredSpec;
pub use user_data::decode_content;
pub use values::*;
pub use write::Outline;
#[cfg(any(test, feature = "fuzz"))]
pub use {decode::Word, review::cron::is_schedule};

/// The JSON Schema of one spec file. It requires no top-level key, because a spec may be spread over files.
pub fn schema() -> serde_json::Value {
    let mut schema = Spec::schema();
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["title"] = "rke2-init spec".into();
    schema["required"] = serde_json::json!([]);
    schema["patternProperties"] =
        serde_json::json!({"^x-": {"description": "Ignored: a place for anchors."}});
    schema
}
