//! A scorecard, and its checks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::words::words;

const FINDINGS_QUOTED: usize = 4;

words! {
    pub enum Area {
        Reliability,
        Availability,
        Manageability,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Scorecard {
    pub perfect: bool,
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub area: Area,
    pub name: String,
    pub passed: bool,
    /// The findings that decide it, in a few words.
    pub evidence: String,
    /// How to mend a failure.
    pub remedy: Option<String>,
    /// Those that fail come first.
    pub findings: Vec<Finding>,
    /// For a live mart's scorecard.
    pub mart: Option<String>,
    /// For a rate: its share in each of the last weeks, oldest first.
    pub trend: Vec<Option<f64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub passed: bool,
    pub text: String,
    /// A page of the web app.
    pub link: Option<String>,
}

impl Check {
    /// Of a check that fails, only those that do.
    pub fn decisive_findings(&self) -> &[Finding] {
        &self.findings[..self.findings.partition_point(|finding| finding.passed == self.passed)]
    }
}

pub(super) struct Rule {
    pub area: Area,
    pub name: &'static str,
    pub remedy: &'static str,
}

impl Finding {
    pub(super) fn good(text: impl Into<String>, link: impl Into<Option<String>>) -> Self {
        Self { passed: true, text: text.into(), link: link.into() }
    }

    pub(super) fn bad(text: impl Into<String>, link: impl Into<Option<String>>) -> Self {
        Self { passed: false, ..Self::good(text, link) }
    }
}

impl Rule {
    /// `otherwise` stands where there is no finding.
    pub fn judge(&self, findings: impl IntoIterator<Item = Finding>, otherwise: Finding) -> Check {
        let mut findings: Vec<Finding> = findings.into_iter().collect();
        findings.extend(findings.is_empty().then_some(otherwise));
        findings.sort_by_key(|finding| finding.passed);
        let passed = findings[0].passed;
        let deciding: Vec<&str> =
            findings.iter().filter(|finding| finding.passed == passed).map(|finding| finding.text.as_str()).collect();
        let more = deciding
            .len()
            .checked_sub(FINDINGS_QUOTED + 1)
            .map(|more| format!("; and {} more", more + 1))
            .unwrap_or_default();
        let evidence = deciding[..deciding.len().min(FINDINGS_QUOTED)].join("; ") + &more;
        Check {
            area: self.area,
            name: self.name.to_owned(),
            passed,
            evidence,
            remedy: (!passed).then(|| self.remedy.to_owned()),
            findings,
            mart: None,
            trend: Vec::new(),
        }
    }
}

impl Scorecard {
    pub(super) fn of(mut checks: Vec<Check>) -> Self {
        checks.sort_by_key(|check| (check.mart.clone(), check.area as u8));
        Self { perfect: !checks.is_empty() && checks.iter().all(|check| check.passed), checks }
    }

    /// Each area with the checks that pass, and all of them.
    pub fn scores(&self) -> Vec<(Area, usize, usize)> {
        let score = |area: &Area| {
            let own = || self.checks.iter().filter(|check| check.area == *area);
            (*area, own().filter(|check| check.passed).count(), own().count())
        };
        <Area as strum::VariantArray>::VARIANTS.iter().map(score).collect()
    }

    pub fn in_words(&self) -> String {
        self.scores()
            .iter()
            .map(|(area, passed, all)| format!("{} {passed} of {all}", area.title()))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl Area {
    pub fn title(self) -> &'static str {
        match self {
            Self::Reliability => "Reliability",
            Self::Availability => "Availability",
            Self::Manageability => "Manageability",
        }
    }
}
