//! What `{name}` is drawn from, and which value each request gets.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Key;
use super::escape::{Escape, write_digits};
use crate::Error;
use crate::error::require;
use crate::share::Share;

#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Whole numbers at random, both ends included.
    Range(i64, i64),
    /// At random.
    Lines(Vec<String>),
    /// `{name.column}` stands for a cell of the row that is drawn.
    Rows {
        table: Arc<Table>,
        order: Order,
        /// The rows before this one belong to the users of another load.
        first: usize,
    },
}

/// Every row has a cell for each column.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// One after another, and from the start again after the last.
    Cycle,
    Random,
    /// Each user or connection has a row of its own.
    Unique,
}

impl Values {
    /// `users` is the number of connections or users of the whole load.
    pub(super) fn validate(&self, name: &str, users: u32) -> Result<(), Error> {
        match self {
            Self::Range(least, most) => require(
                least <= most,
                format!("the range {least}..{most} of {name} is empty: put the least first"),
            ),
            Self::Lines(lines) => require(
                !lines.is_empty(),
                format!("the value {name} has no lines to draw from"),
            ),
            Self::Rows {
                table,
                order,
                first,
            } => {
                let (rows, width) = (table.rows.len(), table.columns.len());
                let needed = match order {
                    Order::Unique => first + users as usize,
                    Order::Cycle | Order::Random => 1,
                };
                require(
                    rows >= needed,
                    format!("the value {name} has {rows} rows, and needs {needed}"),
                )?;
                require(
                    table.rows.iter().all(|row| row.len() == width),
                    format!("not every row of {name} has {width} cells"),
                )
            }
        }
    }

    /// The column that `{name}` followed by `rest` asks for, if it is one of this value's.
    pub(super) fn column(&self, rest: &str) -> Option<usize> {
        match self {
            Self::Range(..) | Self::Lines(_) => rest.is_empty().then_some(0),
            Self::Rows { table, .. } => {
                let wanted = rest.strip_prefix('.')?;
                table.columns.iter().position(|column| column == wanted)
            }
        }
    }

    #[inline]
    pub(super) fn write(&self, pick: u64, column: usize, escape: Escape, out: &mut Vec<u8>) {
        let text = match self {
            Self::Range(least, _) => {
                let number = least.wrapping_add_unsigned(pick);
                if let Escape::Target = escape {
                    out.push(b'/');
                }
                if number < 0 {
                    out.push(b'-');
                }
                return write_digits(number.unsigned_abs(), out);
            }
            Self::Lines(lines) => &lines[pick as usize],
            Self::Rows { table, .. } => &table.rows[pick as usize][column],
        };
        escape.write(text.as_bytes(), out);
    }
}

/// A value under its name. Classes that give a name the same values share one.
#[derive(PartialEq)]
pub(super) struct Source<'a> {
    pub name: &'a str,
    pub values: &'a Values,
}

/// Chooses among each source's values, for one thread.
pub(super) struct Picker {
    share: Share,
    /// For each source, the rows that this thread has taken in order.
    taken: Vec<u64>,
}

impl Picker {
    pub(super) fn new(sources: &[Source], share: Share) -> Self {
        let taken = vec![0; sources.len()];
        Self { share, taken }
    }

    /// Sets the `picks` of the `wanted` sources, for this thread's connection `id`.
    #[inline]
    pub(super) fn pick(
        &mut self,
        sources: &[Source],
        wanted: &[usize],
        key: Key,
        id: usize,
        picks: &mut [u64],
    ) {
        for &at in wanted {
            let random = |last: u64| key.nth(at as u64).up_to(last);
            picks[at] = match sources[at].values {
                Values::Range(least, most) => random(most.abs_diff(*least)),
                Values::Lines(lines) => random(lines.len() as u64 - 1),
                Values::Rows {
                    table,
                    order,
                    first,
                } => match order {
                    Order::Random => random(table.rows.len() as u64 - 1),
                    Order::Unique => *first as u64 + self.share.turn(id as u64),
                    Order::Cycle => {
                        self.taken[at] += 1;
                        self.share.turn(self.taken[at] - 1) % table.rows.len() as u64
                    }
                },
            };
        }
    }
}
