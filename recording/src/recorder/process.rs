//! What the recorder remembers of one process, and the events that each of its calls gives.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::interner::{Interner, Stored};
use super::lookup;
use super::sources::{Piece, Sources};
use super::stderr::Stderr;
use crate::errno::is_routine_signal;
use crate::{
    Action, Bytes, Conventions, Direction, Environment, Errno, Event, Exec, FailedCall, Message, Payload,
    Payloads, Pid, Program, Source, SourceKind, State, Target, Transfer,
};

/// The longest control message; a stream that holds more without one is dropped.
const LONGEST_MESSAGE: usize = 8 << 20;
const MOST_FAILED_CALLS: usize = 64;

#[derive(Default)]
pub struct Process {
    pub id: u64,
    /// The process whose program this one is a copy of; none once it has exec'd.
    pub forked_from: Option<Pid>,
    image: Arc<Image>,
    /// The base for the next environment, which is most likely close to it.
    environment: Option<Stored>,
    state: Arc<State>,
    pub sources: Sources,
    stderr: Stderr,
    asked: FxHashSet<Bytes>,
    failed_calls: Vec<FailedCall>,
    streams: FxHashMap<(i32, Direction), Vec<u8>>,
}

#[derive(Default)]
struct Image {
    program: Program,
    environment: Option<Environment>,
    payloads: Payloads,
}

impl Process {
    /// One whose program is not known.
    pub fn unknown(id: u64, conventions: &dyn Conventions) -> Self {
        let payloads = Payloads::of(None, None, conventions);
        Self { id, image: Arc::new(Image { payloads, ..Image::default() }), ..Self::default() }
    }

    /// A copy of this process, whose pid is `own_pid`.
    pub fn fork(&mut self, own_pid: Pid, id: u64) -> Self {
        self.sources.expects_module_output = false;
        Self {
            id,
            forked_from: Some(own_pid),
            image: self.image.clone(),
            environment: self.environment.clone(),
            state: self.state.clone(),
            sources: self.sources.for_child(),
            ..Self::default()
        }
    }

    pub fn wants(&self, transfer: &Transfer) -> bool {
        match self.image.payloads.classify(transfer) {
            Some(Payload::Substitution) => self.sources.expects_module_output,
            payload => payload.is_some(),
        }
    }

    pub fn act(
        &mut self,
        action: Action,
        conventions: &dyn Conventions,
        interner: &mut Interner,
        events: &mut Vec<Event>,
    ) {
        match action {
            Action::Spawn { .. } => {}
            Action::Exec { program, environment, error } => {
                self.exec(*program, environment, error, conventions, interner, events);
            }
            Action::Transfer { transfer, data } => {
                self.transfer(&transfer, &data, conventions, interner, events)
            }
            Action::ShellEnvironment(environment) => {
                let stored = interner.environment(environment, self.environment.as_ref(), events);
                events.push(Event::ShellEnvironment { environment: stored.id });
                self.environment = Some(stored);
            }
            Action::Event(Event::State(state)) => events.extend(self.change_state(*state)),
            Action::Event(Event::Signal { number, .. }) if is_routine_signal(number) => {}
            Action::Event(Event::Asked { name, .. }) if !self.asked.insert(name.clone()) => {}
            Action::Event(Event::CallFailed(call)) => {
                if self.failed_calls.len() < MOST_FAILED_CALLS && !self.failed_calls.contains(&call) {
                    self.failed_calls.push((*call).clone());
                    events.push(Event::CallFailed(call));
                }
            }
            Action::Event(exit @ Event::Exit(_)) => {
                self.flush(interner, events);
                events.push(exit);
            }
            Action::LetGo => self.flush(interner, events),
            Action::Event(event) => events.push(event),
        }
    }

    fn exec(
        &mut self,
        program: Program,
        environment: Option<Environment>,
        error: Option<Errno>,
        conventions: &dyn Conventions,
        interner: &mut Interner,
        events: &mut Vec<Event>,
    ) {
        if error.is_none() {
            self.flush(interner, events);
            let payloads = Payloads::of(Some(&program), environment.as_ref(), conventions);
            self.sources = Sources::for_program(&program);
            self.image =
                Arc::new(Image { program: program.clone(), environment: environment.clone(), payloads });
            self.forked_from = None;
            self.asked.clear();
            self.failed_calls.clear();
            self.streams.clear();
        }
        let stored = environment.map(|new| interner.environment(new, self.environment.as_ref(), events));
        let environment = stored.as_ref().map(|stored| stored.id);
        self.environment = stored.or(self.environment.take());
        events.push(Event::Exec(Box::new(Exec { program, environment, error })));
    }

    fn transfer(
        &mut self,
        transfer: &Transfer,
        data: &Bytes,
        conventions: &dyn Conventions,
        interner: &mut Interner,
        events: &mut Vec<Event>,
    ) {
        let kind = match self.image.payloads.classify(transfer) {
            None => return,
            Some(Payload::Script) => SourceKind::Script,
            Some(Payload::Steering) => SourceKind::Steering,
            Some(Payload::Substitution) => SourceKind::ModuleOutput,
            Some(Payload::Stderr) => return self.stderr.write(data, events),
            Some(Payload::Lookup) => return events.extend(lookup::question(transfer, data)),
            Some(Payload::Control) => return self.decode_messages(transfer, data, interner, events),
            Some(Payload::OwnFile) => {
                if self.learn_interpreter(data, conventions, events) {
                    self.transfer(transfer, data, conventions, interner, events);
                }
                return;
            }
        };
        let pieces = self.sources.read(kind, &self.image.payloads, transfer, data);
        store(pieces, interner, events);
    }

    fn learn_interpreter(
        &mut self,
        start: &Bytes,
        conventions: &dyn Conventions,
        events: &mut Vec<Event>,
    ) -> bool {
        use bstr::ByteSlice;
        let Some(line) = start.strip_prefix(b"#!").and_then(|rest| rest.lines().next()) else { return false };
        // The kernel passes all that follows the interpreter as one argument.
        let argv: Vec<Bytes> = line.trim().splitn_str(2, " ").map(|word| word.trim().into()).collect();
        let program = Program { interpreter: argv.clone(), ..self.image.program.clone() };
        let environment = self.image.environment.clone();
        let payloads = Payloads::of(Some(&program), environment.as_ref(), conventions);
        self.image = Arc::new(Image { program, environment, payloads });
        events.push(Event::Interpreter { argv });
        !self.image.program.interpreter.is_empty()
    }

    fn decode_messages(
        &mut self,
        transfer: &Transfer,
        data: &Bytes,
        interner: &mut Interner,
        events: &mut Vec<Event>,
    ) {
        let Some(protocol) = self.image.payloads.protocol() else { return };
        let key = (transfer.fd, transfer.direction);
        let mut stream = self.streams.remove(&key).unwrap_or_default();
        stream.extend_from_slice(data);
        let socket = if let Target::Socket { id, .. } = transfer.target { Some(id) } else { None };
        for decoded in protocol.decode(&mut stream, data.is_cut()) {
            let base = self.environment.as_ref();
            let environment = decoded.environment.map(|sent| interner.environment(sent, base, events).id);
            events.push(Event::Message(Arc::new(Message {
                kind: decoded.kind.into(),
                direction: transfer.direction,
                socket,
                fields: decoded.fields,
                argv: decoded.argv,
                environment,
            })));
        }
        if !data.is_cut() && transfer.moved > 0 && (1..LONGEST_MESSAGE).contains(&stream.len()) {
            self.streams.insert(key, stream);
        }
    }

    /// The part of `new` that differs from what is known.
    fn change_state(&mut self, mut new: State) -> Option<Event> {
        fn update<T: Clone + PartialEq>(known: &mut Option<T>, new: &mut Option<T>) {
            if new == known {
                *new = None;
            } else if new.is_some() {
                known.clone_from(new);
            }
        }
        if new == *self.state {
            return None;
        }
        let known = Arc::make_mut(&mut self.state);
        update(&mut known.cwd, &mut new.cwd);
        update(&mut known.ids, &mut new.ids);
        update(&mut known.umask, &mut new.umask);
        update(&mut known.limits, &mut new.limits);
        update(&mut known.affinity, &mut new.affinity);
        update(&mut known.descriptors, &mut new.descriptors);
        (new != State::default()).then(|| Event::State(Box::new(new)))
    }

    pub fn flush(&mut self, interner: &mut Interner, events: &mut Vec<Event>) {
        store(self.sources.flush(), interner, events);
        std::mem::take(&mut self.stderr).flush(events);
    }
}

fn store(pieces: Vec<Piece>, interner: &mut Interner, events: &mut Vec<Event>) {
    for piece in pieces {
        let event = match piece {
            Piece::End { fd } => Event::SourceEnd { fd },
            Piece::Lines { kind, path, fd, first_line, text } => {
                Event::Source(Source { kind, path, fd, first_line, text: interner.text(text, events) })
            }
        };
        events.push(event);
    }
}
