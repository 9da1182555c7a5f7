//! Reads the launch to export, and the good one to compare it with, anonymized if that is asked for.

use std::convert::Infallible;
use std::path::PathBuf;

use recording::{Anonymizer, Identity};
use replay::graph::Builder;
use replay::words::some_of;

use super::Args;
use super::forms::Launch;
use crate::commands::reading::{Options, leaked};
use crate::input::{Recording, recordings};

/// What kind of name, the old one and the new one.
pub type Replaced = Vec<(Identity, String, String)>;

/// The launch, then the good one if there is one.
pub fn launches(args: &Args) -> anyhow::Result<(Launch, Option<Launch>, Replaced)> {
    let options = |paths: &[PathBuf], job: &Option<String>| Options {
        job: job.clone(),
        user: args.user.clone(),
        all: args.all,
        ..Options::of(paths)
    };
    let bad = options(&args.recordings, &args.job);
    let good = args.against.as_ref().map(|good| options(std::slice::from_ref(good), &args.good_job));
    if !args.anonymize {
        return Ok((as_it_is(bad)?, good.map(as_it_is).transpose()?, Vec::new()));
    }
    // Together, so that a host has one new name on both sides.
    let mut all = recordings(&bad.recordings)?;
    let count = all.len();
    all.extend(good.as_ref().map(|good| recordings(&good.recordings)).transpose()?.into_iter().flatten());
    let replaced = Anonymizer::apply(&mut all)?;
    let of_good = all.split_off(count);
    let good = good.map(|good| anonymous("the good launch", of_good, &good, &replaced)).transpose()?;
    Ok((anonymous("this launch", all, &bad, &replaced)?, good, replaced))
}

fn as_it_is(mut options: Options) -> anyhow::Result<Launch> {
    let graph = options.graph()?;
    // Tomorrow another recording may be the newest.
    if options.recordings.is_empty() {
        options.recordings.extend(graph.inputs.iter().map(|input| PathBuf::from(&input.name)));
    }
    let file_name =
        |path: &PathBuf| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
    let names: Vec<String> = options.recordings.iter().map(file_name).collect();
    let job = options.job.as_ref().map(|job| format!(", job {job}")).unwrap_or_default();
    Ok(Launch { graph, name: some_of(&names, 3) + &job, page: options.page() })
}

/// Paths may hold names too, so none is passed on.
fn anonymous(
    name: &str,
    recordings: Vec<Recording>,
    options: &Options,
    replaced: &Replaced,
) -> anyhow::Result<Launch> {
    let mut builder = Builder::default();
    for (number, (header, records)) in (1..).zip(recordings) {
        let Ok(()) =
            builder.add::<Infallible>(&format!("recording {number}"), header, records.into_iter().map(Ok));
    }
    let new_user = |user: &String| {
        let found = replaced.iter().find(|(identity, old, _)| *identity == Identity::User && old == user);
        found.map_or(user, |(.., new)| new).clone()
    };
    // What follows a job's number is the name of its server.
    let job = options.job.as_ref().and_then(|job| job.split('.').next()).map(str::to_owned);
    let options = Options { job, user: options.user.as_ref().map(new_user), ..Options::of(&["REC".into()]) };
    Ok(Launch {
        graph: leaked(options.narrowed(builder.finish())?),
        name: name.to_owned(),
        page: options.page(),
    })
}
