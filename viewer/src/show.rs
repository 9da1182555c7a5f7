//! All about one process.

use recording::Limit;
use replay::plan::name_of;
use replay::show::Show;
use replay::source::Location;
use replay::words::some_of;

use crate::page::{BOLD, PLAIN, Page, bytes, command};
use crate::row::{Link, Row};

pub fn process(page: &mut Page, show: &Show) {
    course(page, show);
    surroundings(page, show);
    page.next(&["replay", "--process", &show.entry.id]);
}

/// Returns the rows that it added.
fn field<'a>(page: &'a mut Page, name: &str, lines: impl IntoIterator<Item = String>) -> &'a mut [Row] {
    let first = page.rows.len();
    for (index, line) in lines.into_iter().enumerate() {
        page.row(&[(BOLD, &format!("{:13}", if index == 0 { name } else { "" })), (PLAIN, &line)]).hang_at(1);
    }
    &mut page.rows[first..]
}

pub(crate) fn course(page: &mut Page, show: &Show) {
    identity(page, show);
    ending(page, show);
}

/// What it is, and how it came about.
pub(crate) fn identity(page: &mut Page, show: &Show) {
    let entry = &show.entry;
    let host = entry.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
    field(page, "process", [format!("{} (pid {}{host})", entry.id, entry.pid)]);
    field(page, "rank", entry.rank.iter().map(u32::to_string));
    field(page, "job", entry.job.iter().map(bytes));
    field(page, "path", [show.launch_path.clone()].into_iter().filter(|path| !path.is_empty()));
    field(
        page,
        "joined by",
        entry
            .hop
            .iter()
            .map(|hop| format!("{}{}", hop.evidence, if hop.certain { "" } else { " (uncertain)" })),
    );
    field(page, "program", [&show.path].into_iter().filter(|path| !path.is_empty()).map(bytes));
    field(page, "binary", show.binary.iter().filter(|&binary| *binary != show.path).map(bytes));
    field(page, "argv", [command(&show.argv)].into_iter().filter(|argv| !argv.is_empty()))
        .iter_mut()
        .for_each(|row| row.is_command = true);
    field(
        page,
        "execs",
        entry.execs.iter().filter(|_| entry.execs.len() > 1).map(|exec| match &exec.error {
            Some(error) => format!("{} ({error})", bytes(&exec.path)),
            None => bytes(&exec.path),
        }),
    );
}

pub(crate) fn ending(page: &mut Page, show: &Show) {
    let entry = &show.entry;
    let ended = entry
        .exit_code
        .map(|code| format!("exited {code}"))
        .or(entry.signal.as_ref().map(|it| format!("killed by {it}")));
    field(page, "ended", [ended.unwrap_or("not while it was recorded".to_owned())]);
    field(page, "stderr", show.stderr.iter().map(bytes));
}

/// What it had to work with.
pub(crate) fn surroundings(page: &mut Page, show: &Show) {
    let asked = page.clipped(&command(&show.asked_in_vain), 400);
    field(page, "cwd", show.cwd.iter().map(bytes));
    field(
        page,
        "ids",
        show.ids.iter().map(|ids| {
            let gid = ids.gid.map(|gid| format!(", gid {gid}")).unwrap_or_default();
            format!("uid {}, euid {}{gid}, groups {:?}", ids.uid, ids.euid, ids.groups)
        }),
    );
    field(page, "umask", show.umask.iter().map(|umask| format!("{umask:04o}")));
    field(page, "CPUs", show.affinity.iter().cloned());
    limits(page, &show.limits);
    field(page, "descriptors", show.descriptors.iter().map(|it| format!("{} {}", it.fd, bytes(&it.target))));
    field(page, "libraries", show.libraries.iter().map(bytes));
    for (row, file) in field(page, "read", show.files_read.iter().map(bytes)).iter_mut().zip(&show.files_read)
    {
        row.link(Link::to_file(
            &Location { file: Some(file.clone()), ..Location::default() },
            &show.entry.id,
        ));
    }
    field(
        page,
        "failed opens",
        show.failed_opens.iter().map(|(path, error)| format!("{} ({error})", bytes(path))),
    );
    field(page, "asked in vain", [asked].into_iter().filter(|it| !it.is_empty()).map(|it| format!(" {it}")));
    let Some(entries) = &show.environment else {
        field(page, "environment", ["not captured".to_owned()]);
        return;
    };
    for (row, entry) in field(page, "environment", entries.iter().map(bytes)).iter_mut().zip(entries) {
        row.link(Link::Variable(name_of(entry).into()));
    }
}

fn limits(page: &mut Page, limits: &[Limit]) {
    let value = |value: Option<u64>| value.map_or("unlimited".to_owned(), |value| value.to_string());
    let (absent, set): (Vec<_>, Vec<_>) =
        limits.iter().partition(|it| it.soft.is_none() && it.hard.is_none() && !page.shows_all);
    let absent: Vec<&str> = absent.iter().map(|it| &*it.name).collect();
    let absent = (!absent.is_empty()).then(|| format!("{} unlimited", some_of(&absent, usize::MAX)));
    let set = set.iter().map(|it| format!("{} {} (hard {})", it.name, value(it.soft), value(it.hard)));
    field(page, "limits", set.chain(absent));
}
