//! Decides whether a recorded command may run. A recording may come from a stranger.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail, ensure};
use recording::Origin;
use replay::graph::{Graph, ImageId};
use replay::words::text;
use tracer::rerun::{Account, host_name};

use crate::message::say;
use crate::secrets::key;

const ROOT: u32 = 0;
/// A recording's file is made at most this long before its first event.
const SET_UP_TIME: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Run it even if another user or another machine recorded it
    #[arg(long)]
    yes: bool,
    /// Run it as this user, if you are root; a user's command runs as root only with `--as root`
    #[arg(long = "as", value_name = "USER")]
    as_user: Option<String>,
}

impl Args {
    pub fn account(&self) -> anyhow::Result<Account> {
        let Some(name) = &self.as_user else { return Ok(Account::of_caller()) };
        let account =
            Account::named(name).with_context(|| format!("there is no user {name:?}; check with `id`"))?;
        ensure!(account.is_callers() || Account::of_caller().uid == ROOT, "only root can use --as {name}");
        Ok(account)
    }

    /// Call it once the commands have been shown.
    pub fn obtain(&self, account: &Account, steps: &[(&Graph, ImageId)]) -> anyhow::Result<()> {
        if account.uid == ROOT
            && self.as_user.is_none()
            && let Some(user) = steps.iter().find_map(|&(graph, image)| ordinary_user(graph, image))
        {
            bail!(
                "nothing was run: this command comes from {user}, and you are root; name the user to run it as \
                 with --as USER (`--as root` if you mean it)"
            );
        }
        let doubt = steps.iter().find_map(|&(graph, image)| doubt(graph, image, account));
        let Some(doubt) = doubt.filter(|_| !self.yes) else { return Ok(()) };
        ensure!(io::stdin().is_terminal(), "nothing was run: {doubt}; if you trust it, add --yes");
        say(&format!("{doubt}, and it can do all that {} can", account.name));
        let _ = write!(io::stderr(), "Type yes to run it: ");
        let mut answer = String::new();
        let _ = io::stdin().read_line(&mut answer);
        ensure!(answer.trim().eq_ignore_ascii_case("yes"), "nothing was run");
        Ok(())
    }
}

fn recorded_uids(graph: &Graph, image: ImageId) -> Vec<u32> {
    graph.state(image).ids.iter().flat_map(|ids| [ids.uid, ids.euid]).collect()
}

/// Whoever other than root ran this command, or could have written its recording.
fn ordinary_user(graph: &Graph, image: ImageId) -> Option<String> {
    let uids = recorded_uids(graph, image);
    let names = ["USER", "LOGNAME"].iter().filter_map(|name| graph[image].variable(name));
    let named = names.filter(|&name| name != b"root" && uids.is_empty()).map(text).next();
    let owner = fs::metadata(&graph.input_of(image).name).ok().map(|file| file.uid());
    uids.iter().copied().chain(owner).find(|&uid| uid != ROOT).map(Account::name_of).or(named)
}

/// Why this is not known to be a command that the same user ran and recorded here.
fn doubt(graph: &Graph, image: ImageId, account: &Account) -> Option<String> {
    let input = graph.input_of(image);
    let (name, host) = (&input.name, graph.host(graph.process_of(image)));
    if matches!(input.header.origin, Origin::Log { .. }) {
        return Some(format!("{name} is a strace log, which does not prove who made it"));
    }
    if host.is_none() || host != host_name().as_deref() {
        return Some(format!("{name} was recorded on {}", host.unwrap_or("another machine")));
    }
    let uids = recorded_uids(graph, image);
    if uids.is_empty() || uids.iter().any(|&uid| uid != account.uid) {
        let other = uids.into_iter().find(|&uid| uid != account.uid).map(Account::name_of);
        return Some(format!("this command was run by {}", other.as_deref().unwrap_or("an unknown user")));
    }
    // Anyone can write the fields above.
    let is_private = |file: &fs::Metadata| file.uid() == Account::of_caller().uid && file.mode() & 0o022 == 0;
    let Some(file) = fs::metadata(name).ok().filter(|file| file.is_file() && is_private(file)) else {
        return Some(format!("someone else could have written {name}"));
    };
    let has_our_key = key().is_ok_and(|key| key.id() == input.header.key_id);
    (!has_our_key && !was_born_recording(graph, image, &file))
        .then(|| format!("{name} was not recorded by you"))
}

/// A job's home, and so its key, need not be that of the user's shell. No copy of a file is as old
/// as the first event in it.
fn was_born_recording(graph: &Graph, image: ImageId, file: &fs::Metadata) -> bool {
    let input = graph.process_of(image).input;
    let first =
        graph.processes().filter(|(_, it)| it.input == input).find_map(|(_, it)| graph.records_of(it).next());
    let began = first.and_then(|record| graph.time(image, record)).map(Duration::from_micros);
    let born = file.created().ok().and_then(|born| born.duration_since(SystemTime::UNIX_EPOCH).ok());
    began.zip(born).and_then(|(began, born)| began.checked_sub(born)).is_some_and(|gap| gap < SET_UP_TIME)
}
