//! Execs, and what a process keeps across one.

use std::cell::RefCell;
use std::rc::Rc;

use recording::{Action, Bytes, Environment, Program};

use super::{Call, Process, System};
use crate::syntax::{Outcome, Syscall, Value};

impl System {
    pub(super) fn exec(&mut self, process: &mut Process, call: Call<'_>) -> Option<()> {
        let error = match call.outcome {
            Outcome::Returned(_) => None,
            Outcome::Failed(name) => Some(name.into()),
            Outcome::Interrupted | Outcome::Unknown => return None,
        };
        let mut arguments = call.each_argument();
        let path = match call.name {
            Syscall::Execveat => self.path_at(process, arguments.next(), arguments.next()?),
            _ => arguments.next()?.string(),
        };
        let argv = arguments.next().and_then(Value::strings).unwrap_or_else(|| vec![Bytes::cut(b"")]);
        let environment = arguments.next().and_then(Value::strings).map(Environment::from_iter);
        let program = Program { path: path.unwrap_or_else(|| Bytes::cut(b"")), argv, ..Program::default() };
        if self.output.size() == 1 && self.coverage.execs == 0 && !self.coverage.has_reads {
            self.coverage.command = Some(process.pid);
            self.output.mark_as_command();
        }
        let succeeds = error.is_none();
        if succeeds {
            self.note_coverage(&program, environment.as_ref());
            process.begin(&program, environment.as_ref());
            process.await_reply(&program);
            self.borrow_input(process, &program);
            for thread in process.threads.extract_if(|&thread| thread != process.pid) {
                self.threads.remove(&thread);
                self.ended.insert(thread);
            }
            self.output.turn_to(process.pid);
        }
        self.output.act(Action::Exec { program: Box::new(program), environment, error });
        if succeeds {
            self.report_start(process);
        }
        Some(())
    }

    fn note_coverage(&mut self, program: &Program, environment: Option<&Environment>) {
        self.coverage.execs += 1;
        self.coverage.cut_arguments += u64::from(program.argv.iter().any(Bytes::is_cut));
        match environment {
            Some(environment) => {
                self.coverage.cut_environments += u64::from(environment.entries().any(Bytes::is_cut))
            }
            None => self.coverage.hidden_environments += 1,
        }
    }
}

impl Process {
    fn begin(&mut self, program: &Program, environment: Option<&Environment>) {
        let table = self.table.borrow().after_exec();
        self.table = Rc::new(RefCell::new(table));
        self.failures = Default::default();
        self.may_be_thread = false;
        self.is_shell = program.shell().is_some();
        self.relays_stderr = launchers::relays_stderr(program);
        self.inherited.claimed_cwd =
            environment.and_then(|environment| environment.get("PWD")).map(Bytes::from);
    }
}
