//! A unified diff. `TextDiff` would make it in one call, but links every algorithm, which costs the daemon 0.6 MB.

use std::time::{Duration, Instant};

use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::group_diff_ops;
use similar::udiff::UnifiedHunkHeader;

const CONTEXT_LINES: usize = 3;
/// After this, the diff is still right, but may not be the shortest.
const LONGEST_SEARCH: Duration = Duration::from_secs(1);

pub fn unified(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let (old, new, deadline) = (&old[..], &new[..], Some(Instant::now() + LONGEST_SEARCH));
    let mut edits = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff_deadline(&mut edits, old, 0..old.len(), new, 0..new.len(), deadline);
    let mut text = String::new();
    for hunk in group_diff_ops(edits.into_inner().into_inner().into_ops(), CONTEXT_LINES) {
        text += &format!("{}\n", UnifiedHunkHeader::new(&hunk));
        for change in hunk.iter().flat_map(|edit| edit.iter_changes(old, new)) {
            text += &format!("{}{}", change.tag(), change.value());
            if !text.ends_with('\n') {
                text += "\n\\ No newline at end of file\n";
            }
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_same_as_the_librarys_own() {
        let long = String::from_iter((0..30).map(|line| format!("{line}\n")));
        let edited = long.replace("\n4\n", "\nfour\n").replace("\n25\n", "\n");
        for (old, new) in
            [("", ""), ("", "a\n"), ("a\n", ""), ("a\nb", "a\nb\n"), (&long, &long), (&long, &edited)]
        {
            assert_eq!(unified(old, new), similar::TextDiff::from_lines(old, new).unified_diff().to_string());
        }
    }
}
