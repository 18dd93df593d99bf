//! Seeded chance, written out here so that a seed means the same run in every release.

/// A well-mixed number that depends on `seed` and on each of `parts` (SplitMix64's finaliser).
pub(crate) fn mix(seed: u64, parts: &[u64]) -> u64 {
    let scramble = |state: u64| {
        let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    };
    parts
        .iter()
        .fold(scramble(seed), |state, part| scramble(state ^ part))
}

/// The numbers below `count`, in an order that `seed` decides.
pub(crate) fn shuffled(count: usize, seed: u64) -> Vec<usize> {
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by_cached_key(|&item| mix(seed, &[item as u64]));
    order
}

/// A number from 0 to 1.
pub(crate) fn fraction(seed: u64) -> f64 {
    seed as f64 / u64::MAX as f64
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn the_mixer_is_splitmix64() {
        assert_eq!(mix(0, &[]), 0xe220_a839_7b1d_cdaf);
    }

    #[test]
    fn every_order_is_equally_likely() {
        let mut seen: HashMap<_, u32> = HashMap::new();
        for seed in 0..6_000 {
            *seen.entry(shuffled(3, seed)).or_default() += 1;
        }
        assert_eq!(seen.len(), 6);
        assert!(
            seen.values().all(|times| (880..1_120).contains(times)),
            "{seen:?}"
        );
    }
}
