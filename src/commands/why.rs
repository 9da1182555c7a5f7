use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;

use replay::variables::History;

use super::reading::Options;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A variable's name, or a glob such as 'GMPI_*'
    name: OsString,
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { name, options }: Args) -> anyhow::Result<ExitCode> {
    let name = OsStr::from_bytes(name.as_bytes().strip_prefix(b"$").unwrap_or(name.as_bytes()));
    let pattern = name.to_string_lossy();
    anyhow::ensure!(
        !pattern.contains('/') && !pattern.ends_with(".trace"),
        "{pattern} is no variable's name; give that first and without `$`, as in `why PATH job.trace`"
    );
    let glob = globset::Glob::new(&pattern).ok().map(|glob| glob.compile_matcher());
    let is_wanted = |candidate: &[u8]| {
        let fits = |glob: &globset::GlobMatcher| glob.is_match(Path::new(OsStr::from_bytes(candidate)));
        candidate == name.as_bytes() || glob.as_ref().is_some_and(fits)
    };
    let history = History::of(options.graph()?, &is_wanted);
    options.answer(&history, |page, history| viewer::story(page, &pattern, history))
}
