//! `trace manual`: man pages and completions, from the same definitions as `--help`.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::help;
use crate::message::say;

/// Write the man pages, and completions for bash, zsh and fish
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A `share` folder; each file goes where its reader looks
    folder: PathBuf,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
}

pub fn run(Args { folder, force }: Args) -> anyhow::Result<ExitCode> {
    let files = files(viewer::own_name())?;
    let files = Vec::from_iter(files.into_iter().map(|(place, text)| (folder.join(place), text)));
    if let Some((path, _)) = files.iter().find(|(path, _)| !force && path.symlink_metadata().is_ok()) {
        bail!("{} exists; add --force to replace it", path.display());
    }
    for (path, text) in &files {
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| fs::write(path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    say(&format!("wrote {} files under {}", files.len(), folder.display()));
    Ok(ExitCode::SUCCESS)
}

fn files(name: &'static str) -> io::Result<Vec<(String, Vec<u8>)>> {
    let completions = [
        (Shell::Bash, format!("bash-completion/completions/{name}")),
        (Shell::Zsh, format!("zsh/site-functions/_{name}")),
        (Shell::Fish, format!("fish/vendor_completions.d/{name}.fish")),
    ];
    let mut files = Vec::from(completions.map(|(shell, place)| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut help::command(name), name, &mut script);
        (place, script)
    }));

    let mut command = help::command(name).disable_help_subcommand(true);
    command.build();
    files.push((format!("man/man1/{name}.1"), page(&command, name, None)?));
    for subcommand in command.get_subcommands().filter(|it| !it.is_hide_set()) {
        let word = subcommand.get_name();
        files.push((format!("man/man1/{name}-{word}.1"), page(subcommand, name, Some(word))?));
    }
    Ok(files)
}

fn page(command: &Command, name: &str, subcommand: Option<&str>) -> io::Result<Vec<u8>> {
    let man = Man::new(command.clone()).source(concat!("launchtrace ", env!("CARGO_PKG_VERSION")));
    let mut examples = Roff::new();
    examples.control("SH", ["EXAMPLES"]).control("nf", []);
    help::examples(name, subcommand).into_iter().for_each(|line| _ = examples.text([roman(line)]));
    examples.control("fi", []);

    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    examples.to_writer(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }
    Ok(page)
}
