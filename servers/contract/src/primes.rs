//! The CPU work.

/// The first `count` primes, by trial division.
// Not inlined, so that all the servers run the same machine code.
#[inline(never)]
pub(crate) fn first(count: u32) -> Vec<u32> {
    let mut primes: Vec<u32> = Vec::with_capacity(count as usize);
    let mut candidate = 2_u32;
    while primes.len() < count as usize {
        let mut divisors = primes.iter().take_while(|&&p| p * p <= candidate);
        if !divisors.any(|&p| candidate.is_multiple_of(p)) {
            primes.push(candidate);
        }
        candidate += 1;
    }
    primes
}

#[cfg(test)]
mod tests {
    #[test]
    fn trial_division_agrees_with_a_sieve_up_to_the_limit() {
        // The 100,000th prime is 1,299,709.
        let mut composite = vec![false; 1_299_710];
        let mut sieved = Vec::new();
        for n in 2..composite.len() {
            if !composite[n] {
                sieved.push(n as u32);
                (2 * n..composite.len())
                    .step_by(n)
                    .for_each(|multiple| composite[multiple] = true);
            }
        }
        assert!(super::first(crate::route::MAX_NUM) == sieved);
    }
}
