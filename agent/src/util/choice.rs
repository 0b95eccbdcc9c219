//! Enums that are written as one of some words.

pub trait Choice: Copy + std::fmt::Display + 'static {
    const ALL: &[Self];
    const FIRST: Self;
    /// The words as a phrase for a message.
    const ONE_OF: &str;

    fn named(word: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|choice| choice.to_string().eq_ignore_ascii_case(word))
    }
}

macro_rules! choice {
    ($(#[doc = $about:literal])* $name:ident { $first:ident = $first_word:literal $(, $variant:ident = $word:literal)* $(,)? }) => {
        $(#[doc = $about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            #[serde(rename = $first_word)]
            $first,
            $(#[serde(rename = $word)] $variant,)*
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str(match self { Self::$first => $first_word, $(Self::$variant => $word,)* })
            }
        }

        impl crate::util::choice::Choice for $name {
            const ALL: &[Self] = &[Self::$first $(, Self::$variant)*];
            const FIRST: Self = Self::$first;
            const ONE_OF: &str = concat!("one of: ", $first_word $(, ", ", $word)*);
        }
    };
}
pub(crate) use choice;
