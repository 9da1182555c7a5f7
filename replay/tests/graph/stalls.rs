//! Whatever threads are said to wait for, the critical path adds up.

use launchtrace_replay::stalls::start_ups;
use proptest::prelude::*;
use recording::{Action, Activity, Awaited, Channel, Direction, Event, Owner};

use crate::story::{Story, answer_everything, graph};

fn awaited(kind: i32, other: i32) -> Awaited {
    let holder = Owner { pid: other, name: None };
    match kind {
        0 => Awaited::Child { pid: None },
        1 => Awaited::Child { pid: Some(other) },
        2 => Awaited::Lock { path: "/a/lock".into(), holder: Some(holder) },
        3 => Awaited::Path { path: format!("/a/{other}").as_str().into(), is_fifo: other == 1, mount: None },
        4 => {
            let target = "pipe:[1]".into();
            Awaited::Channels(
                [Channel { direction: Direction::In, fd: 3, target, socket: None, peers: vec![holder] }]
                    .into(),
            )
        }
        5 => Awaited::Thread,
        6 => Awaited::Sleep,
        _ => Awaited::Cpu,
    }
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 1000, ..crate::seeded() })]

    #[test]
    fn the_stalls_fill_the_path_and_fit_in_the_recording(
        steps in prop::collection::vec((0..13, 1..6, 0..6), 1..40),
        gaps in prop::collection::vec(prop_oneof![0..50_000_u64, 0..3_000_000_u64], 200),
    ) {
        let mut story = Story::on("a");
        for (kind, pid, other) in steps {
            let activity = Activity { on: awaited(kind, other), sampled: Some(other as u64 * 5000) };
            match kind {
                8 => _ = story.run(other, pid, "sh|job", ""),
                9 => _ = story.run(other, pid, "mpiexec", ""),
                10 => _ = story.run(other, pid, "app", &format!("PMI_RANK={pid}")),
                11 => _ = story.exit(pid, 0),
                _ => _ = story.act(pid, Action::Event(Event::Activity(Box::new(activity)))),
            }
        }
        let mut now = 0;
        for (record, gap) in story.records.iter_mut().zip(gaps.iter().cycle()) {
            now += gap;
            (record.time, record.line) = (Some(now), None);
        }
        let graph = graph(&[&story]);
        answer_everything(&graph);
        for start in start_ups(&graph) {
            let (whole, parts) = (start.seconds.unwrap(), start.stalls.iter().map(|stall| stall.seconds));
            prop_assert!((parts.clone().sum::<f64>() - whole).abs() < 1e-6);
            prop_assert!(parts.rev().is_sorted() && whole <= now as f64 / 1e6 + 1e-6);
        }
    }
}
