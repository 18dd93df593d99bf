//! How a load is divided among hosts, and among the threads of each.

use serde::{Deserialize, Serialize};

use crate::Spec;

/// One host's part of a load. Every host is given the same whole [`Spec`] but for this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// From 0.
    pub index: u32,
    pub count: u32,
}

impl Default for Part {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl Part {
    /// Its number of the `total` connections.
    pub fn connections(self, total: u32) -> u32 {
        total.saturating_sub(self.index).div_ceil(self.count.max(1))
    }

    /// Its share of `rate`, which goes by its connections. The shares are multiples of the last
    /// digit of `rate`, so that they add up to it without rounding, in any order.
    pub(crate) fn rate(self, rate: f64, total: u32) -> f64 {
        let digit = rate.next_up() - rate;
        let of_first = |parts: u32| {
            let connections = total / self.count * parts + parts.min(total % self.count);
            (rate / digit * (f64::from(connections) / f64::from(total))).round() * digit
        };
        of_first(self.index + 1) - of_first(self.index)
    }
}

/// One thread's part of the load. Connections are dealt like cards to the hosts, and by each to
/// its threads. A count or an even schedule is dealt to the connections, a turn each, so the
/// shares always add up to what was asked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    /// The number of its first connection, which no other thread of any host has.
    pub first: u64,
    /// From one of its connections to the next.
    stride: u64,
    own: u64,
    /// The connections of all threads of all hosts.
    total: u64,
}

impl Share {
    /// A load of one connection.
    pub(crate) const ALONE: Self = Self {
        first: 0,
        stride: 1,
        own: 1,
        total: 1,
    };

    pub(crate) fn new(spec: &Spec, thread: u32, threads: u32) -> Self {
        let [index, count] = [spec.part.index, spec.part.count].map(u64::from);
        let mut share = Self {
            first: index + count * u64::from(thread),
            stride: count * u64::from(threads),
            own: 0,
            total: spec.shape.connections().into(),
        };
        share.own = share.among_first(share.total);
        share
    }

    pub(crate) fn connections(self) -> usize {
        self.own as usize
    }

    /// Its share of all connections, and so of a rate.
    pub(crate) fn fraction(self) -> f64 {
        self.own as f64 / self.total as f64
    }

    fn among_first(self, connections: u64) -> u64 {
        connections.saturating_sub(self.first).div_ceil(self.stride)
    }

    /// How many of the first `count` turns are this thread's.
    pub(crate) fn turns(self, count: u64) -> u64 {
        count / self.total * self.own + self.among_first(count % self.total)
    }

    /// The place among all turns of this thread's `nth`.
    #[inline]
    pub(crate) fn turn(self, nth: u64) -> u64 {
        nth / self.own * self.total + nth % self.own * self.stride + self.first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_a_rate_add_up_to_its_last_digit() {
        for rate in [0.0, 0.1, 2000.0, 1e7 / 3.0] {
            for (count, total) in [(1, 9), (3, 256), (7, 100), (50, 11)] {
                let parts = (0..count).map(|index| Part { index, count });
                let rates = parts.clone().map(|part| part.rate(rate, total));
                assert_eq!(rates.clone().sum::<f64>(), rate);
                assert_eq!(rates.rev().sum::<f64>(), rate);
                for part in parts {
                    let fair = rate * f64::from(part.connections(total)) / f64::from(total);
                    assert!((part.rate(rate, total) - fair).abs() <= rate * 1e-15);
                }
            }
        }
    }
}
