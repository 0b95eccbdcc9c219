//! Tree to types. Unlike serde it goes on after an error, so that one run reports them all.

mod decoder;
mod places;
mod section;
mod shapes;

pub use decoder::Decoder;
pub use places::Places;
pub(super) use section::section;
pub use section::{Fields, nearest, unknown_key};
pub use shapes::Word;

use crate::util::yaml::YamlNode;

pub trait Decode: Sized {
    /// Whether leaving the key out is an error.
    const REQUIRED: bool = true;
    /// Whether commas separate several of these in a list. True where none can hold a comma.
    const SPLITS: bool = false;
    /// Whether `key+` can append to it.
    const IS_LIST: bool = false;

    /// `None` once the decoder has been told what is wrong.
    fn decode(node: &YamlNode, decoder: &mut Decoder) -> Option<Self>;

    /// The value of a key that is left out. It also stands in after an error, while other keys are checked.
    fn blank() -> Self;

    fn schema() -> serde_json::Value;
}
