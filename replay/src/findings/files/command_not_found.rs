//! A command is in no folder of `PATH`, or a program is not at the path that was given.

use launchers::Role;
use recording::{file_name, folder_of};

use super::victims::{Account, failing_alike, is_relay, spared};
use super::{facts, scripts, unfound};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::source::script_lines;
use crate::variables::{elements, losses};
use crate::words::{some_of, text};

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let finding = |(name, images): (&[u8], Vec<ImageId>)| {
        let graph = launch.graph;
        let mut account =
            if name.contains(&b'/') { at_path(graph, name, &images) } else { in_path(launch, name, &images) };
        account.evidence.splice(..0, facts::quote(graph, images[0], name));
        account.evidence.extend(spared(launch, &images));
        let mut origin = unfound::origin(graph, images[0], name);
        // A launcher's command for a remote shell is long, and nobody wrote it.
        origin.location.text.take_if(|_| origin.location.file.is_none());
        Finding { origin, ..account.explains(launch, "command-not-found", &images) }
    };
    failing_alike(launch, |image| unfound::fatal(launch.graph, image)).into_iter().map(finding).collect()
}

fn at_path(graph: &Graph, path: &[u8], images: &[ImageId]) -> Account {
    let (name, seeker) = (text(path), unfound::seeker(graph, images));
    let file = facts::file(graph, images[0], path).filter(|_| !is_relay(graph, images[0]));
    let cwd = graph.cwd(images[0]).filter(|_| !path.starts_with(b"/") && !is_relay(graph, images[0]));
    let evidence = [
        cwd.map(|cwd| facts::working_folder(graph, images[0], cwd)),
        facts::file(graph, images[0], path)
            .filter(|it| file.is_none() && it.error.is_none())
            .map(|_| "it does exist on the launcher's own host".into()),
        file.and_then(facts::unreachable),
        file.and_then(facts::mount),
        other_copy(graph, images, path).map(|copy| format!("there is {copy}")),
    ];
    if let Some((link, binary)) = link_beside(graph, images[0], path) {
        return Account {
            summary: format!(
                "{seeker} could not run {name}: it looks beside {link}, which is a link to {binary}"
            ),
            evidence: Vec::new(),
            fix: format!("start {binary} itself, or link {} into the same folder", text(file_name(path))),
        };
    }
    let doubt = if file.is_some() { "" } else { ", or is not fit to be run" };
    Account {
        summary: format!("{seeker} could not run {name}: it does not exist there{doubt}"),
        evidence: evidence.into_iter().flatten().collect(),
        fix: format!(
            "correct the path, or put {} at that path on every host, as a shared file system does",
            text(file_name(path))
        ),
    }
}

/// A launcher that seeks its proxy beside the path that it was started by: that path, and the real one.
fn link_beside(graph: &Graph, image: ImageId, path: &[u8]) -> Option<(String, String)> {
    let parent = &graph[graph[image].kernel_parent?];
    let (link, binary) = (&parent.program.path, parent.program.binary.as_ref()?);
    let is_proxy = parent.role == Some(Role::Launcher) && graph[image].role == Some(Role::Proxy);
    (is_proxy && folder_of(link) == folder_of(path) && folder_of(link) != folder_of(binary))
        .then(|| (text(link), text(binary)))
}

fn in_path(launch: &Launch<'_>, name: &[u8], images: &[ImageId]) -> Account {
    let (graph, first, shown) = (launch.graph, images[0], text(name));
    let mut summary = format!("{} could not find the command `{shown}`", unfound::seeker(graph, images));
    let mut evidence = Vec::from_iter(unfound::places(graph, first, name));
    let copy = other_copy(graph, images, name);
    evidence.extend(lost_folders(graph, first, name));
    let asker = graph.ancestry(first).skip(1).find_map(|it| {
        Some((it, launchers::agent_setting(&graph[it].program, graph[it].environment.as_ref()?, name)?))
    });
    evidence.extend(
        asker.map(|(launcher, setting)| format!("{} was given it with {setting}", graph.label(launcher))),
    );
    if let Some((why, fix)) = known_to_script(graph, first, &shown) {
        return Account { summary: format!("{summary}: {why}"), evidence, fix };
    }
    let fix = match (&copy, asker) {
        (Some(copy), _) if copy.starts_with("./") => {
            summary += ": it is in the working directory, which is not in PATH";
            format!("write ./{shown}")
        }
        (_, Some((_, setting))) => {
            format!("give {setting} the full path{}, or put {shown} in one of the folders searched", copy.as_ref().map(|it| format!(" {it}")).unwrap_or_default())
        }
        (Some(copy), None) => match launchers::how_to_find(name).filter(|advice| advice.contains("FOLDER")) {
            Some(advice) => advice.replace("FOLDER", &text(folder_of(folder_of(copy.as_bytes())))),
            None => format!("write the full path {copy}, or add its folder to PATH there"),
        },
        (None, None) => launchers::how_to_find(name).map_or_else(
            || format!("check the spelling; if it is right, write the full path of {shown}, or install it or load its module there"),
            |advice| advice.replace("FOLDER", &installation(graph, first)),
        ),
    };
    if let Some(copy) = copy.filter(|copy| !copy.starts_with("./")) {
        summary += &format!(": it is {copy}, whose folder is not in PATH there");
    }
    Account { summary, evidence, fix }
}

/// An alias or a function, which only the shell that defines it knows: where, and the fix.
fn known_to_script(graph: &Graph, image: ImageId, name: &str) -> Option<(String, String)> {
    let (alias, functions) =
        (format!("alias {name}="), [format!("{name}()"), format!("{name} ()"), format!("function {name} ")]);
    scripts::callers(graph, image).find_map(|caller| {
        script_lines(graph, caller.shell).find_map(|(file, number, line)| {
            let begins = |start: &String| scripts::code(line).starts_with(start.as_bytes());
            let (what, fix) = if begins(&alias) {
                (
                    "an alias, which scripts and other programs do not use",
                    format!("write out what {name} stands for"),
                )
            } else if caller.shell != image && functions.iter().any(begins) {
                (
                    "a function, which other programs do not know",
                    format!("make it a script; or `export -f {name}`, and start it with `bash -c`"),
                )
            } else {
                return None;
            };
            Some((format!("{}:{number} makes it {what}", text(file)), fix))
        })
    })
}

/// Where the recorder found it, near the failure or on the host that passed on its words, or where it ran.
fn other_copy(graph: &Graph, images: &[ImageId], name: &[u8]) -> Option<String> {
    let near: Vec<ImageId> = images.iter().copied().chain(graph.ancestry(images[0]).skip(1)).collect();
    let (searched, _) = unfound::folders(graph, images[0], name);
    let is_news = |path: &&[u8]| {
        file_name(path) == file_name(name)
            && *path != name
            && (is_relay(graph, images[0]) || !searched.contains(&folder_of(path)))
    };
    let found = near.iter().flat_map(|&image| facts::hits(graph, &[image], name)).map(|hit| &hit.path[..]);
    let ran = graph.images().filter(|&it| graph[it].error.is_none()).map(|it| &graph[it].program.path[..]);
    found.chain(ran.filter(|path| path.starts_with(b"/"))).find(is_news).map(text)
}

/// A daemon's `PATH` always lacks some of the caller's, so this is a hint and no cause.
fn lost_folders(graph: &Graph, image: ImageId, name: &[u8]) -> Option<String> {
    let loss = losses(graph, image).into_iter().find(|loss| loss.difference.name == b"PATH")?;
    let (searched, _) = unfound::folders(graph, image, name);
    let had = elements(graph[loss.actor].variable("PATH")?);
    let folders: Vec<String> = had.into_iter().filter(|it| !searched.contains(it)).map(text).collect();
    (!folders.is_empty()).then(|| {
        format!("{} had these folders in PATH too: {}", graph.label(loss.actor), some_of(&folders, 5))
    })
}

/// The folder above that of its launcher's binary.
fn installation(graph: &Graph, image: ImageId) -> String {
    let program = graph[image].launcher.map(|launcher| &graph[launcher].program);
    program.map_or("FOLDER".into(), |it| text(folder_of(folder_of(it.binary.as_ref().unwrap_or(&it.path)))))
}
