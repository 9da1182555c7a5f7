//! Records a program that is new to us, and starts its process afresh.

use std::rc::Rc;

use launchers::Known;
use recording::{Action, Bytes, Environment, Event, Gap, GapKind, Payloads, Program, State};

use super::{Image, Process, Stage, Tracee};
use crate::arch::Abi;
use crate::features::Trigger;
use crate::inspect::exec_stack::Auxiliary;
use crate::inspect::{self, host, proc_link};
use crate::sampler::News;

impl Tracee<'_> {
    /// Records the program as `/proc` shows it, for want of its exec's stack.
    pub fn describe_from_proc(&mut self, abi: Abi, is_running: bool) -> State {
        let strings = |name| {
            let block = inspect::proc_file(self.tid, name)?;
            let strings =
                block.split_inclusive(|&byte| byte == 0).map(|it| it.strip_suffix(b"\0").unwrap_or(it));
            Some(strings.map(Bytes::from).collect::<Vec<_>>())
        };
        let mut argv = strings("cmdline").unwrap_or_default();
        // Daemons that set their title pad both blocks with zeros.
        argv.truncate(
            argv.iter().rposition(|word| !word.is_empty() || !is_running).map_or(0, |last| last + 1),
        );
        let environment =
            strings("environ").map(|entries| entries.into_iter().filter(|it| !it.is_empty()).collect());
        let binary = proc_link(self.tid, "exe")
            .map(|path| Bytes::from(path.strip_suffix(b" (deleted)").unwrap_or(&path)));
        let path = binary.clone().or(argv.first().cloned()).unwrap_or_default();
        let vector = inspect::proc_file(self.tid, "auxv").unwrap_or_default();
        let auxiliary = Auxiliary::parse(inspect::memory::words(&vector, abi.word()));
        let is_unreadable = environment.is_none();
        let state = inspect::state::of(self.tid);
        self.begin_program(
            Program { path, argv, binary, interpreter: Vec::new() },
            environment,
            &state,
            auxiliary,
            abi,
        );
        if is_unreadable {
            let detail = "its memory may not be read, so its environment and calls are unknown";
            self.gap(Gap::new(GapKind::Environment, detail).remedy("record as root"));
            (self.process.is_resident, self.process.is_past_window) = (false, true);
        }
        state
    }

    pub(super) fn begin_program(
        &mut self,
        program: Program,
        environment: Option<Environment>,
        state: &State,
        auxiliary: Auxiliary,
        abi: Abi,
    ) {
        let output =
            |fd| state.descriptors.iter().flatten().find(|it| it.fd == fd).map(|it| it.target.clone());
        let (binaries, errands) = (&mut self.shared.binaries, &mut self.shared.errands);
        let binary = program
            .binary
            .as_ref()
            .and_then(|path| binaries.program(self.tid, path, auxiliary.entry, errands));
        let needs_libraries = binary.as_ref().filter(|it| it.binary.libraries.len() > 1);
        let loader_error =
            needs_libraries.filter(|_| self.shared.features.trigger == Trigger::Breakpoint).and_then(|it| {
                binaries
                    .loader(self.tid, it.binary.loader.as_ref()?, auxiliary.loader, errands)?
                    .address("_dl_fatal_printf")
            });
        let is_launcher = launchers::is_launcher(&program);
        let image = Image {
            rank: environment.as_ref().filter(|_| !is_launcher).and_then(launchers::rank_number),
            payloads: Payloads::of(Some(&program), environment.as_ref(), &Known),
            is_launcher,
            outputs: [output(1), output(2)],
            entry: auxiliary.entry,
            loader: auxiliary.loader,
            program,
            environment,
            abi,
            binary,
            loader_error,
        };
        let old = std::mem::take(self.process);
        let is_first = old.image.program.path.is_empty();
        *self.process = Process {
            threads: old.threads,
            inner_pid: old.inner_pid,
            is_leaving: old.is_leaving,
            settings: old.settings.for_program(&image),
            uts_namespace: old.uts_namespace,
            reply: old.reply.filter(|_| old.is_forked && !image.is_launcher),
            // The programs of a shell loop are many, and seldom in a group of their own.
            cgroups: match old.is_forked && old.image.payloads.shell().is_some() && image.rank.is_none() {
                true => old.cgroups,
                false => inspect::cgroups::membership(self.tid).map(Into::into),
            },
            losses: old.losses.wrapping_add(self.shared.losses.between(&old.image, &image)),
            ancestry: old.ancestry.through(&image),
            is_resident: image.is_launcher || image.payloads.shell().is_some(),
            stage: if auxiliary.loader == 0 || abi != Abi::Native {
                Stage::Running(None)
            } else {
                Stage::Loading
            },
            image: Rc::new(image),
            ..Process::default()
        };
        self.open_window();
        self.shared.sampler.tell(self.tid, News::Gone);
        // No shell enters a namespace by itself.
        if old.image.payloads.shell().is_none() {
            self.note_host();
        }
        let image = &self.process.image;
        let (program, environment) = (Box::new(image.program.clone()), image.environment.clone());
        self.act(Action::Exec { program, environment, error: None });
        self.emit(Event::State(Box::new(state.clone())));
        self.begin_sampling(false);
        self.describe_files(state.cwd.as_ref(), is_first);
        self.read_steering_files(state.ids.as_ref());
    }

    /// A process in another UTS namespace is on another host, as far as a launch is concerned.
    pub fn note_host(&mut self) {
        let Some(namespace) = proc_link(self.tid, "ns/uts") else { return };
        if self.process.uts_namespace.as_deref() != Some(&namespace) {
            self.process.uts_namespace = Some(namespace.into());
            let tid = self.tid;
            if let Some(host) = self.shared.errands.run_apart(move || host::of(tid)) {
                self.emit(host);
            }
        }
    }
}
