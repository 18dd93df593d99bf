//! The rows and columns of a document. ("Table" and "cell" are taken: they are what was measured.)

use photofinish_judge::Verdict;

use super::Charts;
use crate::wording::words;

/// The first column names the rows. A row may be short, and one with only a name is a heading.
#[derive(Default)]
pub(crate) struct Grid {
    pub title: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Entry>>,
    /// The sentences that sum it up.
    pub answer: Vec<String>,
    pub notes: Vec<String>,
    /// The panel that its title links to.
    pub link: Option<usize>,
    /// Charts that show the same, and take its place where charts can be shown.
    pub charts: Option<Charts>,
}

pub(crate) struct Column {
    pub heading: String,
    pub holds: Holds,
    pub group: Group,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Holds {
    Words,
    Figures,
    /// The [`Ratio`] of the figure in the column before.
    Ratios,
}

/// What a column of the main table is about. The terminal keeps each group together, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Group {
    /// The name, and every column of any other grid.
    Plain,
    /// The figures that have verdicts.
    Judged,
    /// What else the load generator saw.
    Load,
    Cost,
    Limit,
}

pub(crate) enum Entry {
    Blank,
    Text(Hinted),
    /// A figure that counts against its server.
    Flaw(String),
    /// The name of a row that belongs to the heading above it, indented by so many spaces.
    Indented(usize, String),
    Name(Name),
    /// One of our own verdicts, and what goes in brackets after it.
    Verdict(String, Option<String>),
    Ratio(Ratio),
    /// Stands in place of all the figures of its row.
    Absent(Hinted),
}

/// A figure or a word, with more about it for a reader who points at it.
pub(crate) struct Hinted {
    pub text: String,
    pub hint: Option<String>,
}

/// A server at one setting.
pub(crate) struct Name {
    pub server: String,
    /// `[threads=8]`, or nothing.
    pub setting: String,
    /// The same, as each axis and its value.
    pub axes: Vec<(String, String)>,
}

/// A figure against the baseline's.
pub(crate) struct Ratio {
    pub basis: Basis,
    /// `1.52×`. There is none if bounds leave it open both ways.
    pub value: Option<String>,
    pub verdict: Option<Verdict>,
    pub interval: Option<String>,
    /// Why the interval decides nothing.
    pub doubt: Option<&'static str>,
    /// The comparison as a sentence.
    pub hint: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Basis {
    Baseline,
    Compared,
    Uncompared,
}

impl Grid {
    /// A grid whose columns hold figures, after the first.
    pub(crate) fn new(title: impl Into<String>, headings: &[&str]) -> Self {
        let mut grid = Self {
            title: title.into(),
            ..Self::default()
        };
        grid.add_columns(headings);
        grid.with_words(&[0])
    }

    /// Adds columns of figures.
    pub(crate) fn add_columns(&mut self, headings: impl IntoIterator<Item = impl ToString>) {
        self.columns
            .extend(headings.into_iter().map(|heading| Column {
                heading: heading.to_string(),
                holds: Holds::Figures,
                group: Group::Plain,
            }));
    }

    /// Marks the columns at these places as holding words.
    pub(crate) fn with_words(mut self, places: &[usize]) -> Self {
        for &at in places {
            self.columns[at].holds = Holds::Words;
        }
        self
    }

    pub(crate) fn add<E: Into<Entry>>(
        &mut self,
        name: impl Into<Entry>,
        rest: impl IntoIterator<Item = E>,
    ) {
        let rest = rest.into_iter().map(Into::into);
        self.rows
            .push([name.into()].into_iter().chain(rest).collect());
    }

    pub(crate) fn add_heading(&mut self, heading: impl Into<String>) {
        self.rows.push(vec![heading.into().into()]);
    }

    /// Takes out the columns that are blank in every row.
    pub(crate) fn trimmed(mut self) -> Self {
        for at in (1..self.columns.len()).rev() {
            let mut entries = self.rows.iter().filter_map(|row| row.get(at));
            if entries.all(|entry| matches!(entry, Entry::Blank)) {
                self.columns.remove(at);
                for row in self.rows.iter_mut().filter(|row| at < row.len()) {
                    row.remove(at);
                }
            }
        }
        self
    }
}

impl Column {
    pub(crate) fn is_figures(&self) -> bool {
        self.holds == Holds::Figures
    }
}

impl From<String> for Entry {
    fn from(text: String) -> Self {
        if text.is_empty() {
            Self::Blank
        } else {
            Self::Text(Hinted { text, hint: None })
        }
    }
}

impl Entry {
    /// What it says, for a format that has no better way to show it.
    pub(crate) fn text(&self) -> String {
        match self {
            Self::Blank => String::new(),
            Self::Text(Hinted { text, .. })
            | Self::Absent(Hinted { text, .. })
            | Self::Flaw(text) => text.clone(),
            Self::Indented(spaces, text) => " ".repeat(*spaces) + text,
            Self::Name(name) => name.text(),
            Self::Verdict(word, None) => word.clone(),
            Self::Verdict(word, Some(remark)) => format!("{word} ({remark})"),
            Self::Ratio(ratio) => ratio.text(),
        }
    }
}

impl Name {
    pub(crate) fn text(&self) -> String {
        format!("{}{}", self.server, self.setting)
    }
}

impl Ratio {
    /// The verdict, or `baseline`.
    pub(crate) fn word(&self) -> Option<String> {
        match self.basis {
            Basis::Baseline => Some("baseline".into()),
            Basis::Compared | Basis::Uncompared => self.verdict.map(words),
        }
    }

    /// `better, 1.52×`. The word comes first, since `0.96× worse` would be misread.
    pub(crate) fn text(&self) -> String {
        Vec::from_iter(self.word().into_iter().chain(self.value.clone())).join(", ")
    }
}
