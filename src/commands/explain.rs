use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use recording::{Header, Record};
use replay::findings::{Severity, explain};
use replay::graph::Builder;

use super::reading::Options;
use super::replay::confirm;
use crate::message::finish;

/// Each kind of finding, with its page from `docs/kinds`.
const KINDS: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/kinds.rs"));

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    confirm: confirm::Args,
    /// Print the manual's page on this kind of finding, and read no recording
    #[arg(long, value_name = "NAME", exclusive = true, hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(KINDS.iter().map(|(kind, _)| kind)))]
    kind: Option<String>,
}

pub fn run(Args { options, confirm, kind }: Args) -> anyhow::Result<ExitCode> {
    // `explain KIND` can mean nothing else, unless a file has that name.
    let kind = kind.or_else(|| match &options.recordings[..] {
        [word] if !word.exists() => word.to_str().map(String::from),
        _ => None,
    });
    if let Some((_, page)) = KINDS.iter().find(|(name, _)| Some(*name) == kind.as_deref()) {
        return finish(std::io::stdout().write_all(page.as_bytes()));
    }
    let graph = options.graph()?;
    let mut explanation = explain(graph);
    confirm::run(&confirm, graph, &mut explanation)?;
    options.answer(&explanation, viewer::explanation)?;
    Ok(ExitCode::from(u8::from(explanation.has_problems())))
}

/// Explains a recording that has just ended, on stderr.
pub fn after_recording(paths: &[PathBuf]) -> anyhow::Result<()> {
    // Those of several hosts have a folder to themselves, which is shorter to type.
    let folder = paths.get(1).and_then(|path| path.parent()).map(|folder| [folder.to_owned()]);
    let options = Options::of(folder.as_ref().map_or(paths, |folder| folder));
    let mut page = options.page();
    viewer::explanation(&mut page, &explain(options.graph()?));
    // With stderr gone there is nobody left to tell.
    let _ = write!(anstream::stderr(), "\n{}", page.text(crate::screen::width(std::io::stderr())));
    Ok(())
}

/// Whether this launch failed, or hangs.
pub fn has_failed(header: &Header, records: &[Record]) -> bool {
    let mut builder = Builder::default();
    let Ok(()) = builder.add::<std::convert::Infallible>("", header.clone(), records.iter().cloned().map(Ok));
    let explanation = explain(&builder.finish());
    explanation.failed || explanation.findings.iter().any(|finding| finding.severity == Severity::Error)
}
