//! This user may not run a program: it lacks the permission, or its folder is closed.

use super::facts;
use super::refusal::{self, Refusal, whom};
use super::victims::{Account, failing_alike, spared};
use crate::Certainty;
use crate::findings::{Finding, Launch};
use crate::graph::ImageId;
use crate::variables::Origins;
use crate::words::text;

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let sign = |image| Some(refusal::of(graph, image).filter(Refusal::is_denial)?.path);
    failing_alike(launch, sign).iter().filter_map(|(_, images)| finding(launch, images)).collect()
}

fn finding(launch: &Launch<'_>, images: &[ImageId]) -> Option<Finding> {
    let (graph, first) = (launch.graph, images[0]);
    let refusal = refusal::of(graph, first)?;
    let lacks_permission = |file: &&&recording::FileFacts| file.error.is_some() || file.mode & 0o111 != 0o111;
    let file = refusal.files.iter().find(lacks_permission).or(refusal.files.first()).copied();
    let file = file.or_else(|| facts::file(graph, first, refusal.path));
    let path = text(file.map_or(refusal.path, |file| &file.path));
    let (why, fix) = match file {
        Some(file) if file.error.is_some() => {
            let folder = text(file.nearest.as_ref()?);
            // A search of PATH for what is nowhere ends so too, if one of its folders is closed.
            graph[first].program.argv.first().filter(|name| name.contains(&b'/'))?;
            (
                facts::unreachable(file)?,
                format!("open {folder} to this user, as with `chmod a+x`, or move the program"),
            )
        }
        Some(file) if facts::is_folder(file) => ("it is a folder".into(), "name the program in it".into()),
        Some(file) if file.mode & 0o111 == 0 => (
            format!("it has no execute permission ({})", facts::rights(file)),
            format!("run `chmod +x {path}`"),
        ),
        Some(file) if file.mode & 0o001 == 0 => (
            format!("this user has no execute permission on it ({})", facts::rights(file)),
            format!("have its owner run `chmod a+rx {path}`"),
        ),
        _ => (
            "the kernel denied permission".into(),
            format!(
                "run `chmod +x {path}`; if that is set, look for a closed folder above it, a noexec mount or a security policy"
            ),
        ),
    };
    let evidence = [Some(refusal.call(graph, first)), file.and_then(facts::mount), spared(launch, images)];
    let account = Account {
        summary: format!("{path}{} cannot be run: {why}", whom(graph, images)),
        evidence: evidence.into_iter().flatten().collect(),
        fix,
    };
    let certainty =
        Certainty::observed_if(refusal.error.is_some() || file.is_some_and(|it| it.mode & 0o001 == 0));
    let origin = Origins::new(graph).of_launch(first);
    Some(Finding { certainty, origin, ..account.explains(launch, "not-executable", images) })
}
