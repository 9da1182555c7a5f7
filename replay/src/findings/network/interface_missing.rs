//! A setting keeps a launch to interfaces of which one of its hosts has none.

use std::net::{IpAddr, Ipv4Addr};

use bstr::ByteSlice;
use launchers::{InterfaceChoice, Role, interface_choices};
use recording::Interface;

use super::evidence::{Setting, Trouble, host_name, with_victims};
use crate::Certainty;
use crate::evidence::quote_with;
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::words::{hosts, some_of, text};

/// A library that did not need the interface may warn of it all the same.
const GIVING_UP: [&str; 8] = [
    "unable to",
    "Unable to",
    "no socket interface",
    "No such device",
    "not available",
    "No network",
    "no usable",
    "unreachable",
];

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, trouble) = (launch.graph, Trouble::new(launch, earlier));
    let is_user =
        |&image: &ImageId| graph[image].role != Some(Role::Client) && graph[image].program.shell().is_none();
    let alike = grouped(trouble.images().filter(is_user), |&image| {
        (graph.process_of(image).host, graph[image].history)
    });
    let unmet = alike.iter().flat_map(|alike| {
        let (image, node) = (alike[0], &graph[alike[0]]);
        let choices = interface_choices(&node.program.argv, node.environment.as_ref()).into_iter();
        choices
            .filter(move |choice| !interfaces(graph, image).iter().any(|it| is_chosen(choice, it)))
            .map(move |choice| (image, choice))
    });
    let launches = grouped(unmet, |(image, choice)| (graph[*image].launcher, choice.value));
    launches.iter().take(MOST_GROUPS).find_map(|unmet| finding(launch, unmet)).into_iter().collect()
}

fn interfaces(graph: &Graph, image: ImageId) -> &[Interface] {
    &graph.hosts[graph.process_of(image).host].interfaces
}

fn is_chosen(choice: &InterfaceChoice<'_>, interface: &Interface) -> bool {
    let Some(address) = interface.address.filter(|_| !interface.is_down) else { return false };
    let holds = |item: &[u8]| {
        let (network, prefix) = item.to_str().ok()?.split_once('/')?;
        let (network, prefix): (Ipv4Addr, u32) = (network.parse().ok()?, prefix.parse().ok()?);
        let IpAddr::V4(address) = address else { return None };
        Some((address.to_bits() ^ network.to_bits()).leading_zeros() >= prefix)
    };
    choice.names(&interface.name) || choice.items().any(|item| holds(item) == Some(true))
}

fn finding(launch: &Launch<'_>, unmet: &[(ImageId, InterfaceChoice<'_>)]) -> Option<Finding> {
    let (graph, (image, choice)) = (launch.graph, &unmet[0]);
    let (image, value, all) = (*image, text(choice.value), interfaces(graph, *image));
    let speakers = || unmet.iter().map(|(image, _)| *image).take(MOST_GROUPS).chain(graph[image].launcher);
    let items: Vec<String> = choice.items().map(text).collect();
    let words: Vec<&str> = items.iter().map(|item| &**item).chain(["socket interface"]).collect();
    let named = speakers().find_map(|it| quote_with(graph, it, &words))?;
    let gave_up = speakers().find_map(|it| quote_with(graph, it, &GIVING_UP))?;
    // A log does not show a host's interfaces.
    if all.is_empty() && speakers().all(|it| quote_with(graph, it, &["nterface", "No such device"]).is_none())
    {
        return None;
    }
    let state = match all.iter().find(|it| choice.names(&it.name)) {
        Some(interface) if interface.is_down => "which is down",
        Some(_) => "which has no address",
        None if value.contains('/') => "a network that has no interface",
        None => "which does not exist",
    };
    let usable = all
        .iter()
        .filter(|it| !it.is_down)
        .filter_map(|it| Some((&it.name, it.address.filter(|ip| ip.is_ipv4() && !ip.is_loopback())?)));
    let (names, listed): (Vec<_>, Vec<_>) =
        usable.map(|(name, address)| (name, format!("{name} ({address})"))).unzip();
    let setting =
        if choice.is_variable { Setting::Variable(choice.setting) } else { Setting::Option(choice.setting) };
    let has =
        (!listed.is_empty()).then(|| format!("{} has {}", host_name(graph, image), some_of(&listed, 6)));
    let mut evidence: Vec<String> = has.into_iter().chain([named, gave_up]).collect();
    evidence.dedup();
    let example = if let [only] = &names[..] { format!(", such as {only}") } else { String::new() };
    let images: Vec<ImageId> = unmet.iter().map(|(image, _)| *image).collect();
    Some(Finding {
        summary: format!(
            "{} asks for {value}, {state} on {}",
            setting.name(),
            hosts(images.iter().map(|&it| host_name(graph, it)))
        ),
        certainty: Certainty::observed_if(!all.is_empty()),
        evidence,
        fix: format!("give {} an interface that every host has{example}, or leave it out", setting.name()),
        origin: setting.origin(graph, image),
        variables: Vec::from_iter(choice.is_variable.then(|| choice.setting.into())),
        ..Finding::cause(graph, "interface-missing", &with_victims(launch, &images))
    })
}
