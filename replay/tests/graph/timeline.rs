//! Lanes fold what is alike, show the odd one alone, and stay few.

use launchtrace_replay::timeline::{Timeline, timeline};
use recording::{Event, Limit, LoadedFile, State};

use crate::story::{Story, graph};

/// 64 ranks on 8 hosts. `start` starts rank `number` as process `100 + number` under `proxy`.
fn launch(start: impl Fn(&mut Story, i32, i32)) -> Timeline {
    let mut story = Story::on("head");
    story.run(0, 1, "mpiexec|app", "A=1");
    for proxy in 10..18 {
        story.run(1, proxy, "hydra_pmi_proxy", "A=1");
        story.event(
            proxy,
            Event::Host {
                name: Some(format!("n{proxy}")),
                addresses: Box::default(),
                interfaces: Box::default(),
            },
        );
        (0..8).for_each(|local| start(&mut story, proxy, (proxy - 10) * 8 + local));
    }
    timeline(&graph(&[&story]), false)
}

fn ranks(timeline: &Timeline) -> Vec<String> {
    let lanes = timeline.lanes.iter().filter(|lane| lane.ranks.is_some());
    let words = lanes.map(|lane| {
        let all = [&lane.ranks, &Some(timeline.hosts[lane.hosts].name.clone()), &lane.odd, &lane.failure];
        all.into_iter().flatten().cloned().collect::<Vec<_>>().join(" / ")
    });
    words.collect()
}

#[test]
fn each_kind_of_odd_rank_stands_alone_and_its_healthy_twin_does_not() {
    for (kind, told) in [
        ("none", ""),
        ("unread", ""),
        ("value", "differs in A"),
        ("lost", "differs in A"),
        ("argument", "differs in its arguments"),
        ("library", "differs in libm.so"),
        ("limit", "differs in its stack limit"),
        ("exit", "exited 3"),
    ] {
        let timeline = launch(|story, proxy, number| {
            let (pid, is) = (100 + number, |wanted| number == 20 && kind == wanted);
            let variable =
                [("value", "A=2"), ("lost", "")].into_iter().find(|it| is(it.0)).map_or("A=1", |it| it.1);
            let command = if is("argument") { "app|2" } else { "app|1" };
            story.run(proxy, pid, command, &format!("PMI_RANK={number}|LOG={number}|{variable}"));
            let limit = Limit { name: "stack".into(), soft: is("limit").then_some(1), hard: None };
            story.event(pid, Event::State(Box::new(State { limits: Some(vec![limit]), ..State::default() })));
            let path = if is("library") { "/other/libm.so" } else { "/lib/libm.so" };
            if !is("unread") {
                let files = vec![LoadedFile { path: path.into(), ..LoadedFile::default() }];
                story.event(pid, Event::Loaded { files });
            }
            story.exit(pid, if is("exit") { 3 } else { 0 });
        });
        let expected = match told {
            "" => "ranks 0-63 / n[10-17]".to_owned(),
            _ => {
                format!("ranks 0-15,24-63 / n[10-11,13-17]; ranks 16-19,21-23 / n12; rank 20 / n12 / {told}")
            }
        };
        assert_eq!(ranks(&timeline).join("; "), expected, "{kind}");
    }
}

#[test]
fn where_nothing_is_alike_lanes_are_left_out_and_the_failure_stays() {
    let timeline = launch(|story, proxy, number| {
        for rank in number * 8..number * 8 + 8 {
            story.run(proxy, 100 + rank, &format!("app{rank}"), &format!("PMI_RANK={rank}"));
            story.exit(100 + rank, i32::from(rank == 400));
        }
    });
    assert!(timeline.lanes.len() <= 200);
    assert_eq!(timeline.lanes.iter().map(|lane| lane.count).sum::<usize>() + timeline.left_out, 1 + 8 + 512);
    assert!(ranks(&timeline).contains(&"rank 400 / n16 / exited 1".to_owned()));
}
