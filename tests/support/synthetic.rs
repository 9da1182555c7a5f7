//! Makes up the recording of a launch: a job script, `mpiexec`, a proxy for each host, and ranks
//! behind a wrapper. Its seed decides all that chance would.

use std::fs::File;
use std::path::Path;

use fastrand::Rng;
use recording::{
    Action, Address, Call, Environment, Event, Exit, Header, Key, Limit, LoadedFile, Masker, Pid, Program,
    Record, Recorder, Socket, SocketCall, SocketId, State, Writer,
};

const RANKS_PER_PROXY: u32 = 64;
const VARIABLES: usize = 80;
const LIBRARIES: usize = 20;

/// One change to a healthy launch, in the ranks from this one on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plant {
    Nothing,
    Variable(u32),
    PathElement(u32),
    Argument(u32),
    Library(u32),
    Limit(u32),
    Port,
    /// Another value of a variable, in this rank alone.
    LoneValue(u32),
}

struct Launch {
    chance: Rng,
    recorder: Recorder,
    records: Vec<Record>,
    time: u64,
    free_pids: Vec<Pid>,
}

impl Launch {
    fn act(&mut self, pid: Pid, action: Action) {
        self.time += self.chance.u64(1..200);
        let call = Call { time: Some(self.time), line: None, pid: Some(pid), thread: None, action };
        self.recorder.record(call, &mut self.records);
    }

    fn event(&mut self, pid: Pid, event: Event) {
        self.act(pid, Action::Event(event));
    }

    fn spawn(&mut self, creator: Option<Pid>) -> Pid {
        let pid = self.free_pids.pop().unwrap();
        self.act(pid, Action::Spawn { creator, inner_pid: None, existing: false });
        pid
    }

    fn exec(&mut self, pid: Pid, command: &str, variables: &[String]) {
        let argv: Vec<recording::Bytes> = command.split(' ').map(Into::into).collect();
        let program = Box::new(Program { path: argv[0].clone(), argv, ..Program::default() });
        let environment = Some(Environment::from_iter(variables.iter().map(String::as_str)));
        self.act(pid, Action::Exec { program, environment, error: None });
    }

    fn listen(&mut self, pid: Pid, asked: u16, port: u16) {
        let id = SocketId(self.time);
        for (call, port) in [(SocketCall::Bind, asked), (SocketCall::Listen, port)] {
            let local = Some(Address::Inet(([0, 0, 0, 0], port).into()));
            self.event(pid, Event::Socket(Box::new(Socket { local, ..Socket::new(call, id) })));
        }
    }

    fn rank(&mut self, proxy: Pid, number: u32, plant: Plant, mut variables: Vec<String>) {
        let has = |kind: fn(u32) -> Plant| (0..=number.min(64)).any(|first| kind(first) == plant);
        let pid = self.spawn(Some(proxy));
        variables.extend([format!("PMI_RANK={number}"), format!("PMI_FD={}", self.chance.u8(5..99))]);
        self.exec(pid, "/opt/bin/wrapper", &variables);
        variables.push(format!("LOG=/scratch/rank{number}.{pid}.log"));
        variables.retain(|variable| !has(Plant::Variable) || !variable.starts_with("SETTING_7="));
        if plant == Plant::LoneValue(number) {
            variables[9] += "-of-its-own";
        }
        if has(Plant::PathElement) {
            variables[0] = variables[0].replace("/opt/bin:", "");
        }
        self.exec(
            pid,
            if has(Plant::Argument) { "/opt/bin/solver --steps 11" } else { "/opt/bin/solver --steps 10" },
            &variables,
        );
        let limit = Limit { name: "stack".into(), soft: has(Plant::Limit).then_some(8192), hard: None };
        self.event(pid, Event::State(Box::new(State { limits: Some(vec![limit]), ..State::default() })));
        let library = |index: usize| LoadedFile {
            path: format!("/lib/lib{index}.so").as_str().into(),
            build_id: Some(format!(
                "{:040x}",
                index + if index == 3 && has(Plant::Library) { 1000 } else { 0 }
            )),
            ..LoadedFile::default()
        };
        self.event(pid, Event::Loaded { files: (0..LIBRARIES).map(library).collect() });
        self.event(pid, Event::Exit(Exit::Code(0)));
    }
}

pub fn launch(seed: u64, ranks: u32, plant: Plant) -> (Header, Vec<Record>) {
    spread(seed, ranks, plant, false)
}

/// With `has_nodes`, each proxy and its ranks are on a host of their own.
pub fn spread(seed: u64, ranks: u32, plant: Plant, has_nodes: bool) -> (Header, Vec<Record>) {
    let mut chance = Rng::with_seed(seed);
    let first_pid = chance.i32(2..3_000_000);
    let mut free_pids: Vec<Pid> = (first_pid..first_pid + 2 * ranks as Pid + 9).collect();
    chance.shuffle(&mut free_pids);
    let (job, time, port) = (chance.u32(1..99_999), chance.u64(..1 << 40), chance.u16(32768..61000));
    let mut launch =
        Launch { chance, recorder: Recorder::new(&launchers::Known), records: Vec::new(), time, free_pids };
    let mut variables = vec![format!("PATH=/tmp/{job}.1.all.q:/opt/bin:/bin"), format!("SLURM_JOB_ID={job}")];
    variables.extend((0..VARIABLES).map(|index| format!("SETTING_{index}=/opt/package/{index}/value")));
    let script = launch.spawn(None);
    launch.exec(script, "/opt/bin/driver", &variables);
    let chosen = if plant == Plant::Port { 41_000 } else { 40_000 };
    launch.listen(script, chosen, chosen);
    variables.push(format!("DRIVER={script}"));
    let mpiexec = launch.spawn(Some(script));
    launch.exec(mpiexec, "/bin/mpiexec /opt/bin/wrapper", &variables);
    launch.listen(mpiexec, 0, port);
    variables.extend([format!("PMI_SIZE={ranks}"), format!("PMI_PORT=head:{port}")]);
    let mut proxies: Vec<u32> = (0..ranks.div_ceil(RANKS_PER_PROXY)).collect();
    launch.chance.shuffle(&mut proxies);
    for id in proxies {
        let proxy = launch.spawn(Some(mpiexec));
        if has_nodes {
            launch.event(
                proxy,
                Event::Host {
                    name: Some(format!("node{id:04}")),
                    addresses: Box::default(),
                    interfaces: Box::default(),
                },
            );
        }
        launch.exec(
            proxy,
            &format!("/bin/hydra_pmi_proxy --control-port head:{port} --proxy-id {id}"),
            &variables,
        );
        let mut numbers: Vec<u32> = (id * RANKS_PER_PROXY..ranks.min((id + 1) * RANKS_PER_PROXY)).collect();
        launch.chance.shuffle(&mut numbers);
        numbers.into_iter().for_each(|number| launch.rank(proxy, number, plant, variables.clone()));
        launch.event(proxy, Event::Exit(Exit::Code(0)));
    }
    [mpiexec, script].into_iter().for_each(|pid| launch.event(pid, Event::Exit(Exit::Code(0))));
    launch.records.push(Event::End { reason: recording::EndReason::Finished }.into());
    (Header { host: Some("head".to_owned()), ..Header::default() }, launch.records)
}

pub fn save(path: &Path, seed: u64, ranks: u32, plant: Plant) {
    write(path, launch(seed, ranks, plant));
}

pub fn write(path: &Path, (header, mut records): (Header, Vec<Record>)) {
    let masker = Masker::new(Key::from_hex(&"0".repeat(64)).unwrap(), &launchers::Known);
    Writer::new(File::create(path).unwrap(), &header, masker).unwrap().write(&mut records).unwrap();
}
