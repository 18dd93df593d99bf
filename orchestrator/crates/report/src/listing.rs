//! A table of plain text, for any format to lay out.

use super::layout::{Align, columns, paragraph};

/// The first column names the rows, and a row may be short. One with only a name is a heading.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    pub title: String,
    pub columns: Vec<String>,
    /// The other columns that hold words, and not figures.
    pub words: Vec<usize>,
    /// The column of our own verdicts, each of which may be followed by a remark in brackets.
    pub verdicts: Option<usize>,
    pub rows: Vec<Vec<String>>,
    /// What it comes to.
    pub answer: Vec<String>,
    pub notes: Vec<String>,
    /// The id of the table of cells whose charts over time show the same.
    pub course_of: Option<String>,
}

impl Listing {
    pub(super) fn new(title: impl Into<String>, columns: &[&str]) -> Self {
        Self {
            title: title.into(),
            columns: columns.iter().map(|&column| column.into()).collect(),
            ..Self::default()
        }
    }

    pub(super) fn add(
        &mut self,
        name: impl Into<String>,
        figures: impl IntoIterator<Item = String>,
    ) {
        self.rows
            .push([name.into()].into_iter().chain(figures).collect());
    }

    /// Takes out the columns that are empty in every row.
    pub(super) fn trimmed(mut self) -> Self {
        for at in (1..self.columns.len()).rev() {
            if self
                .rows
                .iter()
                .any(|row| row.get(at).is_some_and(|field| !field.is_empty()))
            {
                continue;
            }
            for row in self.rows.iter_mut().chain([&mut self.columns]) {
                if at < row.len() {
                    row.remove(at);
                }
            }
            self.words.retain(|column| *column != at);
            self.verdicts.take_if(|column| *column == at);
            for column in self.words.iter_mut().chain(&mut self.verdicts) {
                *column -= usize::from(*column > at);
            }
        }
        self
    }

    pub(super) fn is_figure(&self, column: usize) -> bool {
        column > 0 && !self.words.contains(&column) && self.verdicts != Some(column)
    }

    pub fn text(&self) -> String {
        let align = |at| {
            if self.is_figure(at) {
                Align::Right
            } else {
                Align::Left
            }
        };
        let headings = self.columns.iter().enumerate();
        let headings: Vec<_> = headings
            .map(|(at, name)| (name.as_str(), align(at)))
            .collect();
        let mut out = paragraph("", &self.title) + &columns(&headings, &self.rows);
        out.extend(self.answer.first().map(|_| "\n"));
        out.extend(self.answer.iter().map(|answer| paragraph("", answer)));
        out.extend(self.notes.iter().map(|note| paragraph("  - ", note)));
        out
    }
}
