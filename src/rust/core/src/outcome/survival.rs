//! Cox's weighted negative log partial likelihood, with Efron's handling of ties.
//!
//! Let `r_i = w_i exp(link_i)`. At a time with `d` events of mean weight `m`, let `D` be the sum of
//! `r` over those, and `R` over all others who are at risk. The time adds
//!
//! ```text
//! m sum_{k = 1..d} ln(R + D k / d) - sum_events w_i link_i
//! ```
//!
//! A sample that is censored at that time is still at risk.

use std::ops::Range;

use super::{Invariance, Loss, Magnitude};
use crate::lanes::{Lane, bundle, unbundle};
use crate::math::{exp, larger, ln};

/// Risks are taken relative to an anchor, which moves once a link at risk is this far above it. So
/// no sum of them overflows or is 0, however far apart the links are.
const REACH: f64 = 200.0;

pub struct Cox {
    weights: Vec<f64>,
    /// The weight of each sample that had an event, and 0 for the others.
    event_weights: Vec<f64>,
    /// The samples that have weight, by time, with events first among equal times.
    order: Vec<usize>,
    event_times: Vec<EventTime>,
    /// Whether the times put any sample before another.
    is_informative: bool,
}

/// Places in `order`.
struct EventTime {
    events: Range<usize>,
    /// Those who are censored before the next event.
    censored: Range<usize>,
    mean_weight: f64,
}

impl Cox {
    pub fn new(times: &[f64], events: &[bool], weights: &[f64]) -> Self {
        assert!(times.len() == weights.len() && events.len() == weights.len());
        let mut order: Vec<usize> = (0..times.len()).filter(|&at| weights[at] > 0.0).collect();
        // Adding 0 makes -0 a plain 0.
        let time = |at: usize| times[at] + 0.0;
        order.sort_by(|&a, &b| time(a).total_cmp(&time(b)).then(events[b].cmp(&events[a])));
        let (mut event_times, mut start) = (Vec::<EventTime>::new(), 0);
        for tied in order.chunk_by(|&a, &b| times[a] == times[b] && events[a] == events[b]) {
            let end = start + tied.len();
            if events[tied[0]] {
                let weight: f64 = tied.iter().map(|&at| weights[at]).sum();
                event_times.push(EventTime {
                    events: start..end,
                    censored: end..end,
                    mean_weight: weight / tied.len() as f64,
                });
            } else if let Some(last) = event_times.last_mut() {
                last.censored.end = end;
            }
            start = end;
        }
        let of_event = |(weight, &event): (&f64, &bool)| weight * f64::from(event);
        Self {
            weights: weights.to_vec(),
            event_weights: weights.iter().zip(events).map(of_event).collect(),
            is_informative: (event_times.first()).is_some_and(|first| first.events.end < start),
            order,
            event_times,
        }
    }
}

/// Each sample's events less those that a model without features expects of it.
pub fn martingale_residuals(times: &[f64], events: &[bool]) -> Vec<f64> {
    let links: Vec<Lane> = bundle(&vec![0.0; times.len()]).collect();
    let (_, gradient) = Cox::new(times, events, &vec![1.0; times.len()]).evaluate(&links);
    let gradient = unbundle(&gradient, 1, 0, times.len());
    gradient.into_iter().map(|value| -value).collect()
}

impl Loss for Cox {
    fn n_links(&self) -> usize {
        1
    }

    fn evaluate(&self, links: &[Lane]) -> (f64, Vec<Lane>) {
        let (value, gradient) = efron(self, &unbundle(links, 1, 0, self.weights.len()));
        (value, bundle(&gradient).collect())
    }

    /// The expected events, which bound the Hessian's diagonal closely.
    fn curvature(&self, _: &[Lane], gradient: &[Lane]) -> Vec<Lane> {
        let weights = bundle(&self.event_weights).zip(bundle(&self.weights));
        let expected = |(gradient, (events, weights)): (&Lane, (Lane, Lane))| {
            let expected = gradient.zip(events, |gradient, events| gradient + events);
            expected.zip(weights, |expected, weight| larger(expected, 1e-9 * weight))
        };
        gradient.iter().zip(weights).map(expected).collect()
    }

    fn magnitude(&self) -> Magnitude {
        let (events, all): (f64, f64) =
            (self.event_weights.iter().sum(), self.weights.iter().sum());
        Magnitude {
            value: events * (1.0 + all.ln().abs() + (self.weights.len() as f64).ln()),
            gradient: events,
            link: 1.0,
        }
    }

    fn is_saturated(&self, _: f64) -> bool {
        !self.is_informative
    }

    fn invariance(&self) -> Invariance {
        Invariance::AcrossSamples
    }
}

/// The loss and its gradient.
#[apply(simd!)]
fn efron(loss: &Cox, links: &[f64]) -> (f64, Vec<f64>) {
    let order = &loss.order;
    let mut anchors = vec![0.0; loss.event_times.len()];
    let (mut relative, mut anchor) = (vec![0.0; links.len()], f64::MIN);
    for (time, own) in loss.event_times.iter().zip(&mut anchors).rev() {
        let joining = &order[time.events.start..time.censored.end];
        let top = (joining.iter()).fold(f64::MIN, |top, &at| larger(links[at], top));
        anchor = if top > anchor + REACH { top } else { anchor };
        joining
            .iter()
            .for_each(|&at| relative[at] = links[at] - anchor);
        *own = anchor;
    }
    let mut risks = loss.weights.clone();
    for (risk, link) in risks.iter_mut().zip(&relative) {
        *risk *= exp(larger(*link, -3.0 * REACH));
    }
    // Carries a sum between one time's anchor and the next one's.
    let carry = |time: usize| match anchors.get(time + 1) {
        Some(&later) if later != anchors[time] => (later - anchors[time]).exp(),
        _ => 1.0,
    };
    let total =
        |places: &Range<usize>| -> f64 { order[places.clone()].iter().map(|&at| risks[at]).sum() };

    // The hazard that each time adds for those who outlive it, and for its events.
    let mut steps = vec![(0.0, 0.0); loss.event_times.len()];
    let (mut value, mut others) = (0.0, 0.0);
    let times = loss.event_times.iter().enumerate();
    for ((turn, time), (outliving, own)) in times.clone().zip(&mut steps).rev() {
        others = others * carry(turn) + total(&time.censored);
        let (tied, count) = (total(&time.events), time.events.len() as f64);
        for (k, &at) in order[time.events.clone()].iter().enumerate() {
            let share = (k + 1) as f64 / count;
            let at_risk = others + share * tied;
            value += time.mean_weight * ln(at_risk) - loss.weights[at] * relative[at];
            *outliving += time.mean_weight / at_risk;
            *own += share * time.mean_weight / at_risk;
        }
        others += tied;
    }

    let (mut gradient, mut hazard) = (vec![0.0; links.len()], 0.0);
    for ((turn, time), (outliving, own)) in times.zip(steps) {
        for &at in &order[time.events.clone()] {
            gradient[at] = risks[at] * (hazard + own) - loss.weights[at];
        }
        hazard += outliving;
        for &at in &order[time.censored.clone()] {
            gradient[at] = risks[at] * hazard;
        }
        hazard *= carry(turn);
    }
    (value, gradient)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMES: [f64; 9] = [0.0, 2.0, 2.0, 2.0, 2.0, 1.0, 5.0, 5.0, 3.0];
    const EVENTS: [bool; 9] = [true, true, true, false, true, false, true, false, true];
    const WEIGHTS: [f64; 9] = [1.0, 2.0, 0.5, 1.0, 0.0, 3.0, 1.0, 2.0, 1.0];

    fn evaluate(links: &[f64]) -> (f64, Vec<f64>) {
        efron(&Cox::new(&TIMES, &EVENTS, &WEIGHTS), links)
    }

    #[test]
    fn the_gradient_is_the_slope_of_the_loss_with_ties_and_weights() {
        let links: Vec<f64> = (0..9).map(|at| f64::from(at).sin()).collect();
        for (at, gradient) in evaluate(&links).1.into_iter().enumerate() {
            let moved = |step: f64| {
                let mut links = links.clone();
                links[at] += step;
                evaluate(&links).0
            };
            assert!(((moved(1e-5) - moved(-1e-5)) / 2e-5 - gradient).abs() < 1e-8);
        }
    }

    #[test]
    fn links_far_apart_give_the_sum_of_their_own_comparisons() {
        // Each pair is far above the next, so only its first event has a rival.
        let links = [2000.5, 2000.0, 1.0, 0.0, -5000.0, -5002.0];
        let times = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
        let (value, gradient) = efron(&Cox::new(&times, &[true; 6], &[1.0; 6]), &links);
        let odds = [0.5f64, 1.0, 2.0].map(|gap| (-gap).exp());
        assert!((value - odds.iter().map(|odds| odds.ln_1p()).sum::<f64>()).abs() < 1e-12);
        for (pair, odds) in gradient.chunks(2).zip(odds) {
            let share = odds / (1.0 + odds);
            assert!((pair[0] + share).abs() < 1e-12 && (pair[1] - share).abs() < 1e-12);
        }
    }

    #[test]
    fn residuals_are_events_less_the_nelson_aalen_hazard() {
        let residuals = martingale_residuals(&[3.0, 1.0, 2.0], &[true, true, false]);
        for (found, wanted) in residuals.iter().zip([-1.0 / 3.0, 2.0 / 3.0, -1.0 / 3.0]) {
            assert!((found - wanted).abs() < 1e-12);
        }
    }
}
