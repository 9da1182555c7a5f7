//! Visits every string of an event that came from a traced process.

use std::sync::Arc;

use crate::{Address, Bytes, Edit, Event, Mount, Program, ShellPosition};

/// A string, with as much of its context as tells whether it is a secret.
pub enum Traced<'a> {
    Text(&'a mut Bytes),
    /// `NAME=value`.
    Entry(&'a mut Bytes),
    Value {
        name: &'a [u8],
        value: &'a mut Bytes,
    },
    Arguments(&'a mut [Bytes]),
}

impl Event {
    /// The match is exhaustive, so that a new event cannot slip past the masks.
    pub fn visit_strings(&mut self, visit: &mut dyn FnMut(Traced<'_>)) {
        match self {
            Self::Environment { id: _, base: _, edits } => {
                for edit in edits {
                    if let Edit::Entry(entry) = edit {
                        visit(Traced::Entry(entry));
                    }
                }
            }
            Self::Text { id: _, text }
            | Self::Stderr { text }
            | Self::Asked { name: text, found: _ }
            | Self::OpenFailed { path: text, error: _ }
            | Self::Lookup { name: text, server: _ } => visit(Traced::Text(text)),
            Self::Exec(exec) => {
                let Program { path, argv, binary, interpreter } = &mut exec.program;
                std::iter::once(path).chain(binary).for_each(|path| visit(Traced::Text(path)));
                visit(Traced::Arguments(argv));
                visit(Traced::Arguments(interpreter));
            }
            Self::Interpreter { argv } => visit(Traced::Arguments(argv)),
            Self::State(state) => {
                let targets = state.descriptors.iter_mut().flatten().map(|descriptor| &mut descriptor.target);
                state.cwd.iter_mut().chain(targets).for_each(|path| visit(Traced::Text(path)));
            }
            Self::CallFailed(call) => call.path.iter_mut().for_each(|path| visit(Traced::Text(path))),
            Self::File(file) => file.strings().for_each(|text| visit(Traced::Text(text))),
            Self::Search(search) => search.strings().for_each(|text| visit(Traced::Text(text))),
            Self::Crash(crash) => {
                crash.mapped.iter_mut().chain(&mut crash.code_in).for_each(|path| visit(Traced::Text(path)))
            }
            Self::Cgroup(group) => visit(Traced::Text(&mut group.path)),
            Self::Source(source) => visit(Traced::Text(&mut source.path)),
            Self::ShellChange { name, value, at } => {
                value.iter_mut().for_each(|value| visit(Traced::Value { name, value }));
                visit(Traced::Text(name));
                visit_position(at, visit);
            }
            Self::ShellAt(at) => visit_position(at, visit),
            Self::Socket(socket) => {
                for address in socket.local.iter_mut().chain(&mut socket.peer) {
                    if let Address::Unix(path) = address {
                        visit(Traced::Text(path));
                    }
                }
                socket
                    .owner
                    .iter_mut()
                    .flat_map(|owner| &mut owner.name)
                    .for_each(|name| visit(Traced::Text(name)));
            }
            Self::PortHeld(held) => {
                held.holder.iter_mut().flat_map(|it| &mut it.name).for_each(|name| visit(Traced::Text(name)))
            }
            Self::Polled(file) => visit(Traced::Text(&mut file.path)),
            Self::Printed { bytes: _, at } => at.iter_mut().for_each(|at| visit_position(at, visit)),
            Self::Message(message) => {
                let message = Arc::make_mut(message);
                for (name, value) in &mut message.fields {
                    visit(Traced::Value { name: name.as_bytes(), value });
                }
                visit(Traced::Arguments(&mut message.argv));
            }
            Self::Activity(activity) => {
                activity.strings().into_iter().for_each(|text| visit(Traced::Text(text)))
            }
            Self::Loaded { files } => files.iter_mut().for_each(|file| visit(Traced::Text(&mut file.path))),
            Self::Mounts { mounts } => {
                mounts.iter_mut().flat_map(Mount::strings).for_each(|text| visit(Traced::Text(text)))
            }
            Self::Gap(gap) => {
                for sentence in std::iter::once(&mut gap.detail).chain(&mut gap.remedy) {
                    let mut text = Bytes::from(sentence.as_str());
                    visit(Traced::Text(&mut text));
                    *sentence = String::from_utf8_lossy(&text).into_owned();
                }
            }
            Self::Clock { wall: _ }
            | Self::Host { name: _, addresses: _, interfaces: _ }
            | Self::InputTaken { child: _, bytes: _ }
            | Self::Spawn(_)
            | Self::Busy(_)
            | Self::ChildSignalBlocked { is_pending: _ }
            | Self::Milestone(_)
            | Self::Exit(_)
            | Self::Signal { number: _, sender: _ }
            | Self::SourceEnd { fd: _ }
            | Self::ShellEnvironment { environment: _ }
            | Self::End { reason: _ } => {}
        }
    }
}

fn visit_position(position: &mut ShellPosition, visit: &mut dyn FnMut(Traced<'_>)) {
    for frame in &mut position.stack {
        frame.file.iter_mut().chain(&mut frame.function).for_each(|text| visit(Traced::Text(text)));
    }
}
