//! Writes small recordings, one call at a time.

use std::convert::Infallible;

use launchtrace_replay::graph::{Builder, Graph};
use launchtrace_replay::variables::History;
use recording::{
    Action, Address, Call, Environment, Event, Exit, Header, Pid, Program, Record, Recorder, Socket,
    SocketCall, SocketId,
};

pub struct Story {
    pub header: Header,
    pub records: Vec<Record>,
    pub time: u64,
    recorder: Recorder,
}

impl Story {
    pub fn on(host: &str) -> Self {
        let header = Header { host: Some(host.to_owned()), ..Header::default() };
        Self { header, records: Vec::new(), time: 0, recorder: Recorder::new(&launchers::Known) }
    }

    pub fn act(&mut self, pid: Pid, action: Action) -> &mut Self {
        self.time += 1;
        let call = Call { time: Some(self.time), line: None, pid: Some(pid), thread: None, action };
        self.recorder.record(call, &mut self.records);
        self
    }

    pub fn event(&mut self, pid: Pid, event: Event) -> &mut Self {
        self.act(pid, Action::Event(event))
    }

    /// `creator` forks `pid`, which runs the command; 0 is no creator. Words are parted by `|`.
    pub fn run(&mut self, creator: Pid, pid: Pid, command: &str, variables: &str) -> &mut Self {
        let creator = Some(creator).filter(|&creator| creator != 0);
        self.act(pid, Action::Spawn { creator, inner_pid: None, existing: false });
        self.exec(pid, command, variables.split('|').filter(|entry| !entry.is_empty()).collect())
    }

    pub fn exec(&mut self, pid: Pid, command: &str, environment: Environment) -> &mut Self {
        let argv: Vec<recording::Bytes> = command.split('|').map(Into::into).collect();
        let program = Box::new(Program { path: argv[0].clone(), argv, ..Program::default() });
        self.act(pid, Action::Exec { program, environment: Some(environment), error: None })
    }

    pub fn exit(&mut self, pid: Pid, code: i32) -> &mut Self {
        self.event(pid, Event::Exit(Exit::Code(code)))
    }

    pub fn says(&mut self, pid: Pid, line: &str) -> &mut Self {
        self.event(pid, Event::Stderr { text: format!("{line}\n").as_str().into() })
    }

    pub fn misses(&mut self, pid: Pid, path: &str) -> &mut Self {
        self.event(pid, Event::OpenFailed { path: path.into(), error: "ENOENT".into() })
    }

    pub fn asks(&mut self, pid: Pid, name: &str) -> &mut Self {
        self.event(pid, Event::Asked { name: name.into(), found: false })
    }

    pub fn socket(&mut self, pid: Pid, call: SocketCall, local: &str, peer: &str) -> &mut Self {
        let address = |text: &str| text.parse().ok().map(Address::Inet);
        let socket =
            Socket { local: address(local), peer: address(peer), ..Socket::new(call, SocketId(self.time)) };
        self.event(pid, Event::Socket(Box::new(socket)))
    }
}

pub fn graph(stories: &[&Story]) -> Graph {
    let mut builder = Builder::default();
    for story in stories {
        let Ok(()) =
            builder.add::<Infallible>("test", story.header.clone(), story.records.iter().cloned().map(Ok));
    }
    builder.finish()
}

/// Gives every answer, and checks that the launch paths form a forest that holds every image.
pub fn answer_everything(graph: &Graph) {
    assert_eq!(graph.images().count(), graph.edges.node_count());
    assert!(graph.images().all(|image| {
        graph[image].parent.is_none_or(|parent| graph.position(parent) < graph.position(image))
    }));
    let explanation = launchtrace_replay::findings::explain(graph);
    assert!(!explanation.failed || explanation.has_problems());
    assert_eq!(launchtrace_replay::tree::tree(graph).processes.is_empty(), graph.images().next().is_none());
    launchtrace_replay::tree::outline(graph, false);
    launchtrace_replay::sockets::sockets(graph).folded(graph);
    let timeline = launchtrace_replay::overview::overview(graph, None).timeline;
    assert!(timeline.critical_path.iter().all(|it| it.lane < timeline.lanes.len()));
    let waits = timeline.lanes.iter().map(|lane| &lane.waits);
    assert!(waits.flat_map(|waits| waits.windows(2)).all(|pair| pair[0].to <= pair[1].from));
    History::all(graph);
    History::of(graph, &|name| name == b"A");
    if let Some(last) = graph.images().next_back() {
        launchtrace_replay::show::show(graph, graph[last].process(), last);
    }
}
