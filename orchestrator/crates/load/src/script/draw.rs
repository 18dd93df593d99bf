//! Random choices that need no state: a request's class and values follow from the seed and its number.

use crate::share::Share;
use crate::{Class, Nanos};

/// SplitMix64's step.
const STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// A random number from which further ones can be derived, in any order.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Key(u64);

impl Key {
    pub(crate) fn new(seed: u64) -> Self {
        Self(seed).nth(0)
    }

    /// No two numbers give the same key.
    #[inline]
    pub(crate) fn nth(self, number: u64) -> Self {
        let bits = self
            .0
            .wrapping_add(number.wrapping_add(1).wrapping_mul(STEP));
        let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(bits ^ bits >> 31)
    }

    /// From 0 to `most`, both included.
    #[inline]
    pub(crate) fn up_to(self, most: u64) -> u64 {
        ((u128::from(self.0) * (u128::from(most) + 1)) >> 64) as u64
    }
}

/// Gives each of a thread's requests a key that no other request of any thread or host has.
pub(crate) struct KeySource {
    seed: Key,
    share: Share,
    opens: Nanos,
    /// Before the window, and from its opening on. They count apart, so that the window has the
    /// same requests however many the warm-up had.
    dealt: [u64; 2],
}

impl KeySource {
    pub(crate) fn new(seed: u64, share: Share, opens: Nanos) -> Self {
        Self {
            seed: Key::new(seed),
            share,
            opens,
            dealt: [0; 2],
        }
    }

    #[inline]
    pub(crate) fn deal(&mut self, due: Nanos) -> Key {
        let phase = usize::from(due >= self.opens);
        let turn = self.share.turn(self.dealt[phase]);
        self.dealt[phase] += 1;
        self.seed.nth(turn << 1 | phase as u64)
    }
}

/// For each class but the last, the share of all keys that go to it or to one before it.
pub(crate) struct Weights(Vec<f64>);

impl Weights {
    pub(crate) fn new<'c>(classes: impl IntoIterator<Item = &'c Class>) -> Self {
        let classes = Vec::from_iter(classes);
        // Relative to the greatest, so that their sum is finite.
        let greatest = classes.iter().map(|class| class.weight).fold(0.0, f64::max);
        let add = |sum: &mut f64, class: &&Class| {
            *sum += class.weight / greatest;
            Some(*sum)
        };
        let mut sums: Vec<_> = classes.iter().scan(0.0, add).collect();
        let total = sums.pop().unwrap_or(1.0);
        Self(sums.into_iter().map(|sum| sum / total).collect())
    }

    #[inline]
    pub(crate) fn choose(&self, key: Key) -> usize {
        let chance = (key.0 >> 11) as f64 / (1u64 << 53) as f64;
        self.0.partition_point(|&share| share <= chance)
    }

    /// The whole number that each class has of `count` requests.
    pub(crate) fn divide(&self, count: u64) -> impl Iterator<Item = u64> {
        let sums = self.0.iter().chain(&[1.0]);
        sums.scan(0, move |before, share| {
            let sum = (share * count as f64).round() as u64;
            Some(sum - std::mem::replace(before, sum))
        })
    }
}
