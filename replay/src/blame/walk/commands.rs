//! Simple commands: which kind each is, and functions, aliases and `eval`.

use std::rc::Rc;

use bstr::ByteSlice;
use recording::file_name;

use super::builtins::{options, private};
use super::conditions::number;
use super::expand::{Field, joined};
use super::flow::Jump;
use super::{Frame, Function, Scope, Shell, Status, Walker};
use crate::blame::guards::Guards;
use crate::blame::ledger::{Site, State, Verb};
use crate::blame::pattern::{self, HOLE, Truth};
use crate::blame::syntax::{Command, Part, Statement, Word, is_name};

const DECLARING: [&str; 6] = ["export", "declare", "typeset", "local", "readonly", "integer"];
/// In dash and ksh, an assignment in front of these lasts.
const SPECIAL: [&str; 8] = [":", ".", "eval", "export", "readonly", "set", "shift", "unset"];
/// Builtins that write no variable that matters here.
const HARMLESS: [&str; 33] = [
    "autoload", "bind", "bindkey", "cd", "chdir", "complete", "disown", "echo", "emulate", "hash", "jobs",
    "kill", "limit", "onintr", "popd", "print", "printf", "pushd", "pwd", "rehash", "trap", "type", "ulimit",
    "umask", "unhash", "unlimit", "wait", "whence", "where", "which", "zmodload", "zstyle", "compgen",
];
/// Programs whose output is meant for `eval`, and the variables that it sets.
const EVALUATED: [(&str, &str); 5] = [
    ("dircolors", "LS_COLORS"),
    ("lesspipe", "LESS\0"),
    ("ssh-agent", "SSH_A\0"),
    ("locale-check", "L[AC]\0"),
    ("getopt", " "),
];

impl Walker<'_, '_> {
    pub(super) fn command(&mut self, command: &Command) -> Status {
        let is_prefix = |word: &&Word| !self.is_csh() && word.assigned_name().is_some();
        let (prefixes, words) = command.words.split_at(command.words.iter().take_while(is_prefix).count());
        let is_named = |name: &str| words.first().is_some_and(|word| word.is(name));
        if self.is_csh() && is_named("set") {
            self.csh_set(&words[1..])?;
            return Ok(Truth::Yes);
        }
        self.module_just_run();
        let declares = DECLARING.into_iter().any(is_named);
        let mut fields = Vec::new();
        for word in words {
            match word.assigned_name() {
                Some(_) if declares => {
                    fields.push(Field { text: self.text(word)?, line: word.line, ..Field::default() })
                }
                _ => fields.extend(self.fields(std::slice::from_ref(word))?),
            }
        }
        let is_special = fields.first().is_some_and(|name| SPECIAL.iter().any(|special| name.is(special)));
        let lasts = fields.is_empty()
            || (is_special && matches!(self.shell, Shell::Dash | Shell::Ksh | Shell::Posix));
        let since = self.account.ledger.now();
        for word in prefixes {
            let text = self.text(word)?;
            let means = (!lasts).then(|| crate::blame::PREFIX_ASSIGNMENT.to_string());
            self.assignment(&text, (!lasts).into(), self.site(word.line, means));
        }
        let has_output = |word: &Word| word.parts.iter().any(|part| matches!(part, Part::Output { .. }));
        let status = match &fields[..] {
            [] if command.words.iter().any(has_output) => self.status,
            [name, ..] if name.is("eval") => self.eval_command(words, &fields)?,
            _ => match words.first().and_then(Word::plain) {
                Some(name) if !self.is_module(name) && !fields.is_empty() => self.alias(name, &fields)?,
                _ => self.run(&fields)?,
            },
        };
        for name in prefixes.iter().filter_map(Word::assigned_name).filter(|_| !lasts) {
            self.account.ledger.undo_name(name, since);
        }
        Ok(status)
    }

    pub(super) fn run(&mut self, fields: &[Field]) -> Status {
        let Some(name) = fields.first() else { return Ok(Truth::Yes) };
        if self.is_module(&name.text) {
            return self.module(fields);
        }
        self.function_or_else(fields)
    }

    /// Calls whichever definition of the function may be in force.
    pub(super) fn function_or_else(&mut self, fields: &[Field]) -> Status {
        let mut region = self.open();
        for (index, function) in self.definitions(&fields[0].text).iter().enumerate().rev() {
            let other = self.split(self.account.guards.truth(function.guard), index);
            if self.guard.is_some() {
                let status = self.within(index, |this| match function.body.is_empty() {
                    true => this.builtin(fields),
                    false => this.call(function, fields),
                })?;
                self.arrive(&mut region, status);
            }
            self.resume(&region, other);
        }
        if self.guard.is_some() {
            let status = self.builtin(fields)?;
            self.arrive(&mut region, status);
        }
        Ok(self.close(region, |_| false))
    }

    pub(super) fn definitions(&mut self, name: &[u8]) -> Vec<Function> {
        let imported =
            [&b"%%"[..], b"()"].into_iter().filter(|_| self.shell == Shell::Bash).find_map(|suffix| {
                let value = self.case.before?.get(&[b"BASH_FUNC_", name, suffix].concat()[..])?;
                match self
                    .scripts
                    .scan(&[b"f ", &value[..]].concat().into(), self.case.evidence.dialect)
                    .body
                    .first()?
                {
                    Statement::Function { body, .. } => Some(Function {
                        guard: Guards::ALWAYS,
                        body: body.clone(),
                        text: None,
                        has_keyword: false,
                    }),
                    _ => None,
                }
            });
        let defined =
            self.functions.get(name).into_iter().flat_map(|all| &all[all.len().saturating_sub(8)..]);
        imported.into_iter().chain(defined.cloned()).collect()
    }

    /// An empty body stands for no function.
    pub(super) fn forget_function(&mut self, name: &[u8], site: Rc<Site>) {
        let Some(guard) = self.guard.filter(|_| self.subshells == 0 && pattern::is_known(name)) else {
            return;
        };
        let none = Function { guard, body: Rc::default(), text: None, has_keyword: false };
        self.functions.entry(name.into()).or_default().push(none);
        self.remove(&[b"BASH_FUNC_", name, b"%%"].concat(), site);
    }

    pub(super) fn call(&mut self, function: &Function, fields: &[Field]) -> Status {
        let Field { text: name, line, .. } = &fields[0];
        let frame = match &function.text {
            Some(text)
                if self.frame.pinned.as_ref().is_none_or(|site| site.means.as_deref() == Some("eval")) =>
            {
                Frame { text: text.clone(), caller: Some(self.site(*line, None)), pinned: None }
            }
            _ => self.pinned_frame(*line, format!("the function {}", name.as_bstr())),
        };
        let locals = vec![(private(b"argv"), self.account.ledger.now())];
        self.scopes.push(Scope { has_keyword: function.has_keyword, locals });
        self.set_arguments(&fields[1..]);
        let mut region = self.open();
        let status = self.in_frame(frame, |this| this.block(&function.body))?;
        self.arrive(&mut region, status);
        for (name, since) in self.scopes.pop().into_iter().flat_map(|scope| scope.locals) {
            self.account.ledger.undo_name(&name, since);
        }
        Ok(self.close(region, |jump| matches!(jump, Jump::Return(_))))
    }

    pub(super) fn pinned_frame(&self, line: u32, means: String) -> Frame {
        Frame { pinned: Some(self.site(line, Some(means))), ..self.frame.clone() }
    }

    pub(super) fn in_frame(&mut self, frame: Frame, walk: impl FnOnce(&mut Self) -> Status) -> Status {
        let outer = std::mem::replace(&mut self.frame, frame);
        let status = walk(self)?;
        self.frame = outer;
        Ok(status)
    }

    fn eval(&mut self, text: Vec<u8>, line: u32, means: String) -> Status {
        let script = self.scripts.scan(&text.into(), self.case.evidence.dialect);
        self.in_frame(self.pinned_frame(line, means), |this| this.block(&script.body))
    }

    fn eval_command(&mut self, words: &[Word], fields: &[Field]) -> Status {
        let outputs = words.iter().flat_map(|word| &word.parts).find_map(|part| match part {
            Part::Output { text, .. } => Some(text),
            _ => None,
        });
        let line = fields[0].line;
        if outputs.is_some()
            && let Some(command) = self.module_just_run()
        {
            return self.module_output(line, command);
        }
        let known = outputs.and_then(|text| EVALUATED.iter().find(|(program, _)| text.contains_str(program)));
        if let Some((_, names)) = known {
            self.assign(names.as_bytes(), &[HOLE], Truth::Yes, self.site(line, Some("eval".into())));
            return Ok(Truth::Maybe);
        }
        self.builtin(fields)
    }

    fn alias(&mut self, name: &[u8], fields: &[Field]) -> Status {
        let expands = self.shell != Shell::Bash || self.option("expand_aliases") == Truth::Yes;
        let definitions = self.aliases.get(name).filter(|_| expands).into_iter().flatten();
        let latest = definitions.rev().find(|(guard, _)| self.account.guards.truth(*guard) != Truth::No);
        let Some((guard, text)) = latest.filter(|(_, text)| !text.is_empty()).cloned() else {
            return self.run(fields);
        };
        let mut region = self.open();
        let other = self.split(self.account.guards.truth(guard), 0);
        // An alias does not expand inside itself.
        let hidden = self.aliases.remove_entry(name);
        let text = with_arguments(&text, &fields[1..]);
        let status = self.eval(text, fields[0].line, format!("the alias {}", name.as_bstr()))?;
        self.aliases.extend(hidden);
        self.arrive(&mut region, status);
        self.resume(&region, other);
        if self.guard.is_some() {
            let status = self.within("plain", |this| this.run(fields))?;
            self.arrive(&mut region, status);
        }
        Ok(self.close(region, |_| false))
    }

    fn define_alias(&mut self, name: &[u8], text: &[u8]) {
        let guard = self.guard.filter(|_| self.subshells == 0);
        self.aliases.entry(name.into()).or_default().extend(guard.map(|guard| (guard, text.into())));
    }

    fn builtin(&mut self, mut fields: &[Field]) -> Status {
        while let [first, rest @ ..] = fields
            && !rest.is_empty()
            && ["builtin", "command", "noglob", "time"].iter().any(|prefix| first.is(prefix))
        {
            let (flags, _, rest) = options(rest);
            if rest.is_empty() || flags.contains(&b'v') || flags.contains(&b'V') {
                return Ok(Truth::Maybe);
            }
            fields = rest;
        }
        let (command, arguments) = (&fields[0], &fields[1..]);
        let count = arguments.first().map_or(Some(1), |count| number(&count.text));
        let loops = count.unwrap_or(1).max(1) as usize;
        match (&command.text[..], self.is_csh()) {
            (name, _) if self.lacks_builtin(name) => return Ok(Truth::No),
            (b":", _) | (b"true", false) => {}
            (b"false", false) => return Ok(Truth::No),
            (b"test", false) => return Ok(self.test(arguments)),
            (b"[", false) => return Ok(self.test(&arguments[..arguments.len().saturating_sub(1)])),
            (b"." | b"source", _) => return self.source(command, arguments),
            (b"eval", _) => return self.eval(joined(arguments, b' '), command.line, "eval".into()),
            (b"exec", _) => return self.exec(command, arguments),
            (b"unset", false) | (b"unsetenv", true) => self.unset(arguments),
            (b"unset", true) => arguments.iter().for_each(|name| self.set_private(&name.text, None)),
            (b"setenv", true) => self.setenv(arguments),
            (b"set", false) => self.sh_set(arguments),
            (b"shift", _) => self.shift(count),
            (b"shopt" | b"setopt" | b"unsetopt", false) => return Ok(self.shell_options(command, arguments)),
            (b"return", false)
                if self.shell == Shell::Bash && self.is_in_main() && self.scopes.is_empty() =>
            {
                return Ok(Truth::No);
            }
            (b"return", false) => self.jump(Jump::Return(match arguments {
                [] => self.status,
                _ => count.map_or(Truth::Maybe, |code| (code == 0).into()),
            })),
            (b"exit" | b"logout", _) => self.jump(Jump::Exit),
            (b"break", _) => self.jump(Jump::Break(loops)),
            (b"continue", _) => self.jump(Jump::Continue(loops)),
            (b"breaksw", true) => self.jump(Jump::LeaveSwitch),
            (b"goto", true) => self.jump(Jump::Goto(joined(arguments, b' '))),
            (b"alias", true) if arguments.len() > 1 => {
                self.define_alias(&arguments[0].text, &joined(&arguments[1..], b' '))
            }
            (b"alias", _) => {
                let pairs = arguments.iter().filter_map(|argument| argument.text.split_once_str("="));
                pairs.for_each(|(name, text)| self.define_alias(name, text));
            }
            (b"unalias", _) => arguments.iter().for_each(|name| self.define_alias(&name.text, b"")),
            (b"read" | b"getopts" | b"let" | b"@", _) => return Ok(self.assign_unknown(arguments)),
            (b"printf", false) if arguments.len() > 1 && arguments[0].is("-v") => {
                _ = self.assign_unknown(&arguments[1..2])
            }
            (b"echo" | b"printf" | b"print", _) => {}
            (name, false) if DECLARING.iter().any(|declaring| command.is(declaring)) => {
                self.declare(name, arguments)
            }
            _ if HARMLESS.iter().any(|harmless| command.is(harmless)) => return Ok(Truth::Maybe),
            (name, _) => {
                self.program(fields)?;
                // A command of unknown name may be `unset` or a function.
                if !pattern::has_known_part(name) || command.exists != Truth::Yes {
                    if self.frame.pinned.is_some() {
                        self.unknown_text(self.site(command.line, None));
                    }
                    return Ok(Truth::Maybe);
                }
                return Ok(match file_name(name) {
                    b"true" => Truth::Yes,
                    b"false" => Truth::No,
                    _ => Truth::Maybe,
                });
            }
        }
        Ok(Truth::Yes)
    }

    fn lacks_builtin(&self, name: &[u8]) -> bool {
        match self.shell {
            Shell::Dash => matches!(name, b"declare" | b"typeset" | b"source" | b"shopt" | b"let"),
            Shell::Ksh => matches!(name, b"declare" | b"shopt"),
            _ => false,
        }
    }

    fn assign_unknown(&mut self, targets: &[Field]) -> Truth {
        for target in targets {
            let name = target.text.split(|byte| b"=+-".contains(byte)).next().unwrap_or_default();
            if is_name(name) {
                self.set_loop_variable(name, &[HOLE], target.line);
            }
        }
        Truth::Maybe
    }

    fn shell_options(&mut self, command: &Field, arguments: &[Field]) -> Truth {
        let (flags, _, names) = options(arguments);
        let turns_on = command.is("setopt") || flags.contains(&b's');
        if !turns_on && !command.is("unsetopt") && !flags.contains(&b'u') {
            let asks_login = names.iter().any(|name| name.is("login_shell"));
            return if asks_login { self.case.invocation.is_login.into() } else { Truth::Maybe };
        }
        for name in names {
            let name = name.text.to_ascii_lowercase().replace("all_export", "allexport");
            self.set_private(&name, turns_on.then_some(b""));
        }
        Truth::Yes
    }

    fn exec(&mut self, command: &Field, mut arguments: &[Field]) -> Status {
        let mut clears = false;
        while let [flag, rest @ ..] = arguments
            && flag.text.starts_with(b"-")
        {
            clears |= flag.text.contains(&b'c');
            arguments = &rest[usize::from(flag.text.ends_with(b"a")).min(rest.len())..];
        }
        if arguments.is_empty() {
            return Ok(Truth::Yes);
        }
        if clears {
            let site = self.site(command.line, Some("exec -c".into()));
            for name in self.names_matching(b"*") {
                self.write(&name, Verb::Remove, State::UNSET, site.clone());
            }
        }
        self.program(arguments)?;
        self.leave_for_good();
        Ok(Truth::Yes)
    }
}

/// An alias's text with its arguments, which in csh may take the place of `!*` or `!:1`.
fn with_arguments(text: &[u8], arguments: &[Field]) -> Vec<u8> {
    let quoted = |field: &Field| match field.text.contains(&b' ') {
        true => [b"'", &field.text[..], b"'"].concat(),
        false => field.text.clone(),
    };
    let all = bstr::join(" ", arguments.iter().map(quoted));
    let nth = |index: usize| arguments.get(index).map(quoted).unwrap_or_default();
    let references = [
        ("!*", all.clone()),
        ("!:*", all.clone()),
        ("!^", nth(0)),
        ("!:1", nth(0)),
        ("!:2", nth(1)),
        ("!:3", nth(2)),
        ("!$", nth(arguments.len().saturating_sub(1))),
    ];
    let text = text.replace("\\!", "!");
    if !references.iter().any(|(reference, _)| text.contains_str(reference)) {
        return [&text[..], b" ", &all].concat();
    }
    references.iter().fold(text, |text, (reference, value)| text.replace(reference, value))
}
