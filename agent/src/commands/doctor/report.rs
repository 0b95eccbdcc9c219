//! The outcomes, made safe to show and laid out for a terminal.

use std::fmt::{self, Write};

use serde::Serialize;

use super::outcome::Section;
use crate::finding::{Outcome, Status};
use crate::spec::Draft;

/// Messages quote what servers said, which can be of any length.
const MAX_MESSAGE: usize = 600;

#[derive(Serialize)]
pub struct DoctorReport {
    pub version: String,
    /// Nothing failed, except what `ignore-checks` lists.
    pub healthy: bool,
    pub sections: Vec<Section>,
}

impl DoctorReport {
    pub fn new(mut sections: Vec<Section>, draft: &Draft) -> Self {
        sections.retain(|section| !section.checks.0.is_empty());
        for outcome in sections.iter_mut().flat_map(|section| &mut section.checks.0) {
            let is_listed = draft.spec().is_some_and(|spec| spec.ignores_id(&outcome.id));
            outcome.ignored = is_listed && outcome.status != Status::Pass;
            outcome.message = printable(&draft.mask(&outcome.message));
            outcome.fix = outcome.fix.take().map(|fix| printable(&draft.mask(&fix)));
        }
        let mut report = Self { version: env!("CARGO_PKG_VERSION").to_owned(), healthy: true, sections };
        report.healthy = report.count(Status::Fail) == 0;
        report
    }

    /// The outcomes that are not ignored.
    pub fn outcomes(&self) -> impl Iterator<Item = (&Section, &Outcome)> {
        let all =
            self.sections.iter().flat_map(|section| section.checks.0.iter().map(move |each| (section, each)));
        all.filter(|(_, outcome)| !outcome.ignored)
    }

    fn count(&self, status: Status) -> usize {
        self.outcomes().filter(|(_, outcome)| outcome.status == status).count()
    }

    /// Without `all`, a section's passes are only counted.
    pub fn text(&self, all: bool, colour: bool) -> Result<String, fmt::Error> {
        let mut out = String::new();
        for Section { area, subject, checks } in &self.sections {
            let passed = checks.0.iter().filter(|outcome| outcome.status == Status::Pass).count();
            writeln!(
                out,
                "{}: {passed} of {} passed",
                format!("{area} {subject}").trim_end(),
                checks.0.len()
            )?;
            for outcome in checks.0.iter().filter(|outcome| all || outcome.status != Status::Pass) {
                writeln!(out, "  {}", outcome.text(colour))?;
            }
        }
        let [failed, warned, unchecked, passed] =
            [Status::Fail, Status::Warn, Status::CouldNotCheck, Status::Pass]
                .map(|status| self.count(status));
        write!(out, "\n{failed} failed, {warned} warned, {unchecked} could not be checked, {passed} passed")?;
        Ok(out)
    }
}

/// One line of bounded length, with nothing in it that a terminal would act on.
fn printable(text: &str) -> String {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut characters = text.chars().map(|c| if is_active(c) { ' ' } else { c });
    let kept: String = characters.by_ref().take(MAX_MESSAGE).collect();
    if characters.next().is_some() { kept + "..." } else { kept }
}
