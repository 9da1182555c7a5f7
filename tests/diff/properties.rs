//! What must hold whatever chance does to a launch.

use std::convert::Infallible;

use replay::diff::{Diff, Kind, Side, diff};
use replay::graph::Builder;

use crate::support::synthetic::{Plant, launch};

fn compare(seed: u64, ranks: u32, plant: Plant) -> Diff {
    let [good, bad] = [(2 * seed, Plant::Nothing), (2 * seed + 1, plant)].map(|(seed, plant)| {
        let (header, records) = launch(seed, ranks, plant);
        let mut builder = Builder::default();
        let Ok(()) = builder.add::<Infallible>("", header, records.into_iter().map(Ok));
        builder.finish()
    });
    diff(&Side::whole(&good), &Side::whole(&bad), &[], false)
}

fn summaries(diff: &Diff) -> Vec<&str> {
    diff.differences.iter().map(|difference| difference.summary.as_str()).collect()
}

#[test]
fn other_pids_ports_times_and_order_of_ranks_change_nothing() {
    for seed in 0..100 {
        let diff = compare(seed, if seed % 20 == 0 { 130 } else { 1 + seed as u32 % 9 }, Plant::Nothing);
        assert_eq!(summaries(&diff), [""; 0], "seed {seed}");
        assert!(!diff.hidden.is_empty());
    }
}

#[test]
fn one_planted_change_is_found_once_in_the_ranks_that_have_it() {
    for seed in 0..30 {
        let ranks = 1 + seed as u32 % 9;
        let first = fastrand::Rng::with_seed(seed).u32(..ranks);
        for (plant, kind, name) in [
            (Plant::Variable(first), Kind::Variable, "SETTING_7"),
            (Plant::PathElement(first), Kind::Variable, "PATH"),
            (Plant::Argument(first), Kind::Arguments, "solver"),
            (Plant::Library(first), Kind::Library, "lib3.so"),
            (Plant::Limit(first), Kind::Limit, "stack"),
            (Plant::Port, Kind::Address, "listen on"),
        ] {
            let diff = compare(seed, ranks, plant);
            let [only] = &diff.differences[..] else {
                panic!("seed {seed}, {plant:?}: {:?}", summaries(&diff))
            };
            assert_eq!((only.kind, &only.name), (kind, &name.into()), "seed {seed}");
            assert_eq!(
                only.ranks,
                Vec::from_iter((first..ranks).filter(|_| plant != Plant::Port)),
                "seed {seed}"
            );
        }
    }
}
