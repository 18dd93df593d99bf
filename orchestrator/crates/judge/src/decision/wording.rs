//! The conclusion under a decision table.

use photofinish_model::record::error_share;
use photofinish_model::show::{bytes, counted, digits, list, percent};

use super::cost::{COSTS, Cost};
use super::target::{Reason, TargetOutcome};
use super::{Entrant, Field};
use crate::figures;
use crate::metric::Metric;

/// A ratio that is still open this far is not much of a reassurance.
const WIDE: f64 = 1.5;

impl Field<'_> {
    /// Whether the choice matters, and the sentences that say so.
    pub(crate) fn conclude(&self, entrants: &[Entrant], costs: &[Cost]) -> (Option<bool>, String) {
        let meeting: Vec<_> = entrants.iter().filter(|e| self.meets(e.best)).collect();
        let all_meet = meeting.len() == entrants.len();
        let (savings, beaten) = self.savings(&meeting, costs);
        let level: Vec<_> = meeting.iter().map(|entrant| entrant.best).collect();
        let level = Vec::from_iter(level.into_iter().filter(|cell| !beaten.contains(cell)));
        let is_costed = |cell: &usize| self.figure(*cell, Metric::CpuUsPerRequest).is_some();
        let (costed, uncosted): (Vec<_>, Vec<_>) = level.into_iter().partition(is_costed);
        let is_even = all_meet && costed.len() == entrants.len() && entrants.len() > 1;

        if is_even {
            let (all, none) = match entrants.len() {
                2 => ("Both", "neither"),
                _ => ("All", "none"),
            };
            let text = format!(
                "{all} meet the target and {none} is clearly cheaper: the choice doesn't matter.{}{}",
                self.leeway(&costed, costs),
                self.errors(&meeting)
                    .map_or(String::new(), |errors| format!(" {errors}"))
            );
            return (Some(false), text);
        }
        let mut sentences = self.outcomes(entrants);
        sentences.extend(self.errors(&meeting));
        sentences.extend(savings);
        if costed.len() > 1 {
            sentences.push(format!(
                "Between {}, {} is clearly cheaper.{}",
                self.names(&costed),
                if costed.len() == 2 { "neither" } else { "none" },
                self.leeway(&costed, costs)
            ));
        }
        if meeting.len() > 1 && !uncosted.is_empty() {
            sentences.push(format!("The cost of {} is unknown.", self.names(&uncosted)));
        }
        let misses = |entrant: &Entrant| self.outcome(entrant.best) == Some(TargetOutcome::Misses);
        let matters = !beaten.is_empty() || !meeting.is_empty() && entrants.iter().any(misses);
        (matters.then_some(true), sentences.join(" "))
    }

    /// The errors that `max_errors` let pass, which the p99 leaves out.
    fn errors(&self, meeting: &[&Entrant]) -> Option<String> {
        let share = |entrant: &&Entrant| {
            let share = error_share(&self.contenders[entrant.best].stats.requests);
            (share > 0.0).then(|| format!("{} on {}", percent(share), self.name(entrant.best)))
        };
        let shares = Vec::from_iter(meeting.iter().filter_map(share));
        (!shares.is_empty()).then(|| {
            format!(
                "Some requests went wrong, within `max_errors`: {}.",
                list(&shares)
            )
        })
    }

    /// A sentence for the servers of each outcome and reason.
    fn outcomes(&self, entrants: &[Entrant]) -> Vec<String> {
        let standing = |cell: usize| {
            let target = self.targets[cell].as_ref();
            target.map(|target| (target.outcome, target.reason))
        };
        let mut cells: Vec<_> = entrants.iter().map(|entrant| entrant.best).collect();
        cells.sort_by_key(|&cell| match standing(cell) {
            Some((outcome, reason)) => (Some(outcome), reason.map(|reason| reason as u8)),
            None => (Some(TargetOutcome::Misses), Some(u8::MAX)),
        });
        let sentence = |cells: &[usize]| {
            let who = self.names(cells);
            let verb = |one: &'static str, several| if cells.len() == 1 { one } else { several };
            let Some((outcome, reason)) = standing(cells[0]) else {
                return format!("{who} {} not measured.", verb("was", "were"));
            };
            let claim = match outcome {
                TargetOutcome::Meets => format!("{who} {} the target", verb("meets", "meet")),
                TargetOutcome::Misses => {
                    let alike = entrants
                        .iter()
                        .filter(|entrant| cells.contains(&entrant.best));
                    let mut settings = alike.flat_map(|entrant| &entrant.settings);
                    let limit = match settings.all(|&cell| self.outcome(cell).is_some()) {
                        true => "",
                        false => " at every setting that was measured",
                    };
                    format!("{who} {} the target{limit}", verb("misses", "miss"))
                }
                TargetOutcome::Unsure => format!("{who} may or may not meet the target"),
            };
            match reason {
                Some(reason) => format!("{claim}: {}.", self.explain(reason, outcome, cells[0])),
                None => format!("{claim}."),
            }
        };
        let alike = cells.chunk_by(|a, b| standing(*a) == standing(*b));
        alike.map(sentence).collect()
    }

    fn explain(&self, reason: Reason, outcome: TargetOutcome, cell: usize) -> String {
        let when = match outcome {
            TargetOutcome::Misses => "",
            _ => " in some rounds",
        };
        match reason {
            Reason::OneRound => "one round is never sure".into(),
            Reason::Noise => "the p99's interval reaches both sides, so run more rounds".into(),
            Reason::Errors => format!("too many requests went wrong{when}"),
            Reason::RateMissed => format!("the rate was not kept up{when}"),
            Reason::Audit => "the audit found work left undone".into(),
            Reason::Bound => "timeouts make the p99 a lower bound".into(),
            Reason::Harness => {
                let strain = self.contenders[cell].strain.as_deref();
                let strain = strain.unwrap_or("the load generator sent requests late");
                format!("the harness may be to blame for the miss ({strain})")
            }
        }
    }

    /// A sentence for each server that is clearly cheaper in something, and the cells that it beats.
    fn savings(&self, meeting: &[&Entrant], costs: &[Cost]) -> (Vec<String>, Vec<usize>) {
        let (mut sentences, mut beaten) = (Vec::new(), Vec::new());
        for ours in meeting {
            let dearer = meeting.iter().filter(|e| self.needs_fewer_cpus(ours, e));
            let dearer: Vec<_> = dearer.map(|entrant| entrant.best).collect();
            if let Some(cpus) = self.cpus(ours.best).filter(|_| !dearer.is_empty()) {
                sentences.push(format!(
                    "{} is clearly cheaper in cores: it makes do with {}, unlike {}.",
                    self.name(ours.best),
                    counted(cpus as usize, "CPU"),
                    self.names(&dearer)
                ));
            }
            beaten.extend(dearer);
        }
        for metric in COSTS {
            let clear = || {
                costs
                    .iter()
                    .filter(|c| c.metric == metric && c.clearly_cheaper)
            };
            beaten.extend(clear().map(|cost| cost.places.1));
            // One that is itself beaten is not worth a sentence.
            let leaders = meeting.iter().map(|entrant| entrant.best);
            for cell in leaders.filter(|&cell| clear().all(|cost| cost.places.1 != cell)) {
                let wins = clear().filter(|cost| cost.places.0 == cell);
                let wins: Vec<_> = wins.filter_map(|cost| self.saving(cost)).collect();
                if !wins.is_empty() {
                    sentences.push(format!(
                        "{} is clearly cheaper in {}: it uses {}.",
                        self.name(cell),
                        resource(metric),
                        wins.join(", and ")
                    ));
                }
            }
        }
        (sentences, beaten)
    }

    /// `0.62× as much as blocking (0.55 to 0.70), or 0.13 cores less`
    fn saving(&self, cost: &Cost) -> Option<String> {
        let (cell, against) = cost.places;
        let (low, high) = figures::ends(cost.ratio.bounds()?);
        let cores = |cell: usize| Some(self.targets[cell].as_ref()?.cores?.value);
        let less = match cost.metric {
            Metric::MemoryBytes => {
                bytes(self.figure(against, cost.metric)? - self.figure(cell, cost.metric)?)
            }
            _ => format!("{} cores", digits(cores(against)? - cores(cell)?, 2)),
        };
        Some(format!(
            "{} as much as {} ({low} to {high}; {less} less)",
            figures::ratio(&cost.ratio),
            self.name(against)
        ))
    }

    /// The differences between these cells that the intervals still allow.
    fn leeway(&self, cells: &[usize], costs: &[Cost]) -> String {
        let between = |metric| {
            costs.iter().filter(move |cost| {
                let (cell, against) = cost.places;
                cost.metric == metric && cells.contains(&cell) && cells.contains(&against)
            })
        };
        let factor = |cost: &Cost| cost.ratio.bounds().map(|(low, high)| high.max(1.0 / low));
        let cpu = between(Metric::CpuUsPerRequest).filter_map(factor);
        let widest = cpu.reduce(f64::max);
        let advice = match widest {
            Some(WIDE..) => ", so more rounds could change that",
            _ => "",
        };
        let cpu = widest.map(|factor| match factor {
            ..2.0 => format!("{} in CPU", percent(factor - 1.0)),
            ..100.0 => format!("{}× in CPU", digits(factor, 2)),
            _ => "any amount in CPU".into(),
        });
        let memory = between(Metric::MemoryBytes).filter_map(|cost| {
            let (low, high) = cost.ratio.bounds()?;
            Some(self.figure(cost.places.1, cost.metric)? * (1.0 - low).max(high - 1.0))
        });
        let memory = memory.reduce(f64::max);
        let memory = memory.map(|most| format!("{} in memory", bytes(most)));
        let counts = cells.iter().filter_map(|&cell| self.cpus(cell));
        let cores = counts.clone().max().zip(counts.min());
        let cores = cores.filter(|(most, fewest)| most > fewest);
        let cores = cores.map(|(most, fewest)| format!("{} in the CPUs needed", most - fewest));
        match Vec::from_iter([cpu, memory, cores].into_iter().flatten()) {
            gaps if gaps.is_empty() => String::new(),
            gaps => format!(
                " The intervals still allow a gap of up to {}{advice}.",
                list(&gaps)
            ),
        }
    }

    fn names(&self, cells: &[usize]) -> String {
        list(&Vec::from_iter(cells.iter().map(|&cell| self.name(cell))))
    }
}

fn resource(metric: Metric) -> &'static str {
    match metric {
        Metric::MemoryBytes => "memory",
        _ => "CPU",
    }
}
