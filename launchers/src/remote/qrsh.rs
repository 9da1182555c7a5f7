//! `qrsh [OPTION…] COMMAND…`, and `qrsh -inherit [OPTION…] HOST COMMAND…` inside a parallel job.

use bstr::ByteSlice;
use recording::{Bytes, Environment, file_name};

use super::{Client, Form, INTERACTIVE, Remote, UNKNOWN_OPTION, is_among};

const FLAGS: &str = "-inherit -V -nostdin -noshell -verbose -cwd -notify -clear -hard -soft";
const WITH_VALUE: &str = "-A -ac -ar -b -dc -display -hold_jid -js -l -M -m -masterq -N -now -P -p -pty -q \
    -R -sc -v -w -wd";

/// How many words an option takes after itself; none for one that is not known.
pub fn values_of(option: &[u8]) -> Option<usize> {
    match option {
        b"-pe" => Some(2),
        _ if is_among(option, WITH_VALUE) => Some(1),
        _ => is_among(option, FLAGS).then_some(0),
    }
}

pub fn parse(argv: &[Bytes], environment: &Environment) -> Option<Client> {
    let (mut options, mut index) = (Vec::new(), 1);
    while let Some(option) = argv.get(index).filter(|word| word.starts_with(b"-")) {
        options.push((&**option, argv.get(index + 1)));
        index += match values_of(option) {
            Some(values) => 1 + values,
            None if is_among(option, "-help -verify") => return None,
            None => return Some(Client { name: "qrsh", host: None, command: Err(UNKNOWN_OPTION) }),
        };
    }
    let value =
        |name: &str| options.iter().rev().find(|(option, _)| *option == name.as_bytes()).map(|it| it.1);
    let host = value("-inherit").and_then(|_| argv.get(index)).cloned();
    let start = index + usize::from(host.is_some());
    let command = match argv.get(start).and_then(|word| word.fields().next()) {
        None => Err(INTERACTIVE),
        Some([b'-', ..]) => Err(UNKNOWN_OPTION),
        Some(_) if value("-b").flatten().is_some_and(|it| it.starts_with(b"n")) => Err("it submits a script"),
        Some(_) if environment.get("QRSH_WRAPPER").is_some() => Err("QRSH_WRAPPER runs its command"),
        Some(first) => {
            let name = file_name(first.split_str(";").next().unwrap_or_default());
            let form = if value("-noshell").is_some() { Form::Program } else { Form::ShellText };
            Ok(Remote {
                job_name: (host.is_none() && value("-N").is_none()).then(|| ["-N".into(), name.into()]),
                way_back: host.clone().map(|host| vec!["-inherit".into(), host]),
                ..Remote::new(start, form)
            })
        }
    };
    Some(Client { name: "qrsh", host, command })
}
