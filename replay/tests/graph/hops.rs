use launchtrace_replay::graph::Graph;
use launchtrace_replay::variables::{Action, History, Stage};
use proptest::prelude::*;
use recording::SocketCall::{Accept, Connect, Listen};

use crate::story::{Story, graph};

fn parent_of(graph: &Graph, id: &str) -> Option<String> {
    launchtrace_replay::tree::tree(graph).processes.into_iter().find(|entry| entry.id == id)?.parent
}

fn session(far: &mut Story, pid: i32, port: i32) {
    far.socket(1, Accept, "10.0.0.2:22", &format!("10.0.0.1:{port}"));
    far.run(1, pid, "bash|-c|app", &format!("SSH_CONNECTION=10.0.0.1 {port} 10.0.0.2 22"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn sessions_with_one_command_are_never_mixed(order in Just(Vec::from_iter(2..8)).prop_shuffle(), skew in 0..900_000_000_u64) {
        let (mut near, mut far) = (Story::on("a"), Story::on("b"));
        far.time = skew;
        far.run(0, 1, "sshd", "");
        for pid in 2..8 {
            near.run(0, pid, "ssh|-p|22|b|app", "").socket(pid, Connect, &format!("10.0.0.1:{}", 4000 + pid), "10.0.0.2:22");
        }
        order.iter().for_each(|&pid| session(&mut far, pid, 4000 + pid));
        let graph = graph(&[&far, &near]);
        for pid in 2..8 {
            prop_assert_eq!(parent_of(&graph, &format!("b:{pid}")), Some(format!("a:{pid}")));
        }
        let times = graph.images().filter_map(|image| graph.time(image, graph.records(image).next()?));
        let times: Vec<u64> = times.collect();
        prop_assert!(times.iter().max().unwrap() - times.iter().min().unwrap() < 2_000_000);
    }
}

#[test]
fn a_join_by_the_command_alone_is_uncertain_and_a_missing_one_is_a_blind_spot() {
    let (mut near, mut far) = (Story::on("a"), Story::on("b"));
    near.run(0, 2, "ssh|b|app", "").run(0, 3, "ssh|c|other", "");
    session(far.run(0, 1, "sshd", ""), 2, 4000);
    let spots = launchtrace_replay::blind_spots::find(&graph(&[&near, &far]));
    let [open, uncertain] = &spots[..] else { panic!("not two") };
    assert!(open.summary.contains("on c") && open.remedy.as_ref().unwrap().contains("sshd"));
    assert!(uncertain.summary.contains("only by the command"));
}

#[test]
fn two_jobs_with_one_port_keep_their_tasks_and_can_be_picked() {
    let mut story = Story::on("a");
    story.run(0, 1, "slurmstepd", "");
    for job in [7, 8] {
        story.run(0, job, "srun|app", &format!("SLURM_JOB_ID={job}")).socket(
            job,
            Listen,
            "0.0.0.0:40000",
            "",
        );
    }
    for job in [8, 7] {
        story.run(
            1,
            job * 10,
            "app",
            &format!("SLURM_JOB_ID={job}|SLURM_SRUN_COMM_PORT=40000|SLURM_STEP_ID=0|SLURM_PROCID=0"),
        );
    }
    let mut graph = graph(&[&story]);
    assert_eq!([parent_of(&graph, "70"), parent_of(&graph, "80")], ["7", "8"].map(|id| Some(id.to_owned())));
    assert!(graph.select("rank:0").is_err() && graph.keep_job("9").is_err());
    graph.keep_job("8").unwrap();
    assert_eq!(graph[graph.select("rank:0").unwrap().0].id, "80");
}

#[test]
fn a_loss_at_a_hop_is_told_by_its_side() {
    for (option, stage) in [("--export=NONE", Stage::NeverSent), ("--export=ALL", Stage::DroppedByDaemon)] {
        let mut story = Story::on("a");
        story.run(0, 2, &format!("srun|{option}|app"), "A=1").socket(2, Listen, "0.0.0.0:40000", "");
        story.run(0, 1, "slurmstepd", "").run(1, 3, "app", "SLURM_JOB_ID=1|SLURM_SRUN_COMM_PORT=40000");
        let history = History::of(&graph(&[&story]), &|name| name == b"A");
        let last = history.changes.last().unwrap();
        assert_eq!((last.action, last.origin.stage), (Action::Removed, stage));
    }
}

#[test]
fn a_proxy_under_srun_is_no_rank_and_nor_is_a_ranks_child() {
    let task = "SLURM_JOB_ID=1|SLURM_SRUN_COMM_PORT=1|SLURM_STEP_ID=0|SLURM_PROCID=1";
    let rank = format!("{task}|PMI_RANK=5");
    let mut story = Story::on("a");
    story.run(0, 1, "slurmstepd", "").run(1, 2, "hydra_pmi_proxy", task);
    story.run(2, 3, "sh|-c|app; true", &rank).run(3, 4, "app", &rank).run(4, 5, "helper", &rank);
    let entries = launchtrace_replay::tree::tree(&graph(&[&story])).processes;
    assert_eq!(Vec::from_iter(entries.iter().filter_map(|entry| Some((entry.pid, entry.rank?)))), [(4, 5)]);
}

#[test]
fn words_that_a_remote_shell_split_are_shown() {
    let (mut near, mut far) = (Story::on("a"), Story::on("b"));
    near.run(0, 2, "ssh|b|app|x y", "");
    far.run(0, 2, "bash|-c|app x y", "SSH_CONNECTION=1").run(2, 3, "app|x|y", "");
    let changes = launchtrace_replay::arguments::changes(&graph(&[&near, &far]));
    assert!(changes[0].summary.ends_with("`x y` became `x` and `y`"), "{}", changes[0].summary);
}

#[test]
fn what_a_start_up_file_runs_is_no_application() {
    for (file, rank) in [("/etc/profile", 2), ("/home/kim/job.sh", 3)] {
        let frame = recording::Frame { file: Some(file.into()), line: 1, function: None };
        let at = recording::ShellPosition { stack: vec![frame], eval_line: None };
        let mut story = Story::on("a");
        story.run(0, 1, "hydra_pmi_proxy", "").run(1, 2, "bash|-lc|true", "PMI_RANK=0");
        story.act(3, recording::Action::Spawn { creator: Some(2), inner_pid: None, existing: false });
        story.event(3, recording::Event::ShellAt(at)).exec(3, "addto", ["PMI_RANK=0"].into_iter().collect());
        let graph = graph(&[&story]);
        assert_eq!(graph[graph.select("rank:0").unwrap().0].pid, rank);
    }
}
