//! The slots that a scheduler granted, beside the ranks that a launcher placed.

use std::collections::BTreeSet;

use launchers::{ALL, Grant};
use recording::{Bytes, Event, SourceKind};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::graph::{Graph, ImageId, Rank};
use crate::group::grouped;
use crate::words::text;

#[derive(Serialize, JsonSchema)]
pub struct Placement {
    /// The launcher's process.
    pub process: String,
    /// Such as `granted 4+2, placed 3+3`.
    pub summary: String,
    pub hosts: Vec<HostPlacement>,
    /// The option or variable that gave the launcher hosts of the user's choice.
    pub decided_by: Option<String>,
    pub host_file: Option<Bytes>,
    /// Whether every rank was recorded.
    pub complete: bool,
    #[serde(skip)]
    pub size: Option<u32>,
    #[serde(skip)]
    pub launcher: ImageId,
}

#[derive(Serialize, JsonSchema)]
pub struct HostPlacement {
    pub host: String,
    /// Null where no grant is known.
    pub granted: Option<u32>,
    pub ranks: Vec<u32>,
    /// For each rank, the CPUs that it may run on, where known.
    pub cpus: Vec<Option<String>>,
}

/// One for each launcher that started ranks.
pub fn placements(graph: &Graph) -> Vec<Placement> {
    let worlds = grouped(graph.ranks(), |rank| graph[rank.start].launcher);
    if worlds.is_empty() {
        return Vec::new();
    }
    let (grants, states) = (Grants::new(graph), graph.affinities());
    let place = |ranks: &Vec<Rank>| {
        let launcher = graph[ranks[0].start].launcher?;
        let grant = grants.of(launcher);
        let mut hosts = tally(graph, &grant, ranks, &states);
        hosts.iter_mut().for_each(|host| host.granted = host.granted.or((!grant.is_empty()).then_some(0)));
        let choice = host_choice(graph, launcher);
        let are_named = ranks.iter().all(|rank| graph.host_of(rank.start).is_some());
        Some(Placement {
            process: graph.process_of(launcher).id.clone(),
            summary: summary(&hosts),
            hosts,
            decided_by: choice.as_ref().map(|choice| choice.setting.to_owned()),
            host_file: choice.and_then(|choice| choice.file),
            complete: are_named && ranks[0].size.is_some_and(|size| size as usize == ranks.len()),
            size: ranks[0].size,
            launcher,
        })
    };
    worlds.iter().filter_map(place).collect()
}

/// The grants of the jobs in a launch.
pub struct Grants<'a> {
    graph: &'a Graph,
    files: FxHashMap<&'a [u8], Vec<u8>>,
}

impl<'a> Grants<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, files: steering_files(graph) }
    }

    /// Empty outside a job, or where the grant was not recorded.
    pub fn of(&self, image: ImageId) -> Vec<Grant> {
        let Some(environment) = &self.graph[image].environment else { return Vec::new() };
        let mut grants = ALL.iter().map(|scheduler| {
            let path = scheduler.grant_file().and_then(|name| environment.get(name));
            scheduler.grant(environment, path.and_then(|path| self.files.get(path)).map(Vec::as_slice))
        });
        grants.find(|grant| !grant.is_empty()).unwrap_or_default()
    }
}

/// A scheduler and a host need not agree on the domain.
fn short(name: &str) -> String {
    name.split('.').next().unwrap_or_default().to_ascii_lowercase()
}

/// Whether this may be a granted host: an address or `node1-ib` may be another name for `node1`.
pub(crate) fn is_granted(grant: &[Grant], host: &str) -> bool {
    let is_alias = |granted: &Grant| {
        let (granted, host) = (short(&text(&granted.host)), short(host));
        let extends = |long: &str, stem: &str| {
            long.strip_prefix(stem).is_some_and(|rest| !rest.starts_with(|it: char| it.is_ascii_digit()))
                || long.strip_suffix(stem).is_some_and(|rest| rest.ends_with('-'))
        };
        extends(&host, &granted) || extends(&granted, &host)
    };
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok() || grant.iter().any(is_alias)
}

/// The option or variable that gave a launcher hosts of the user's choice.
pub struct HostChoice {
    pub setting: &'static str,
    /// None for a list on the command line.
    pub file: Option<Bytes>,
}

pub(crate) fn host_choice(graph: &Graph, launcher: ImageId) -> Option<HostChoice> {
    let node = &graph[launcher];
    let listed = launchers::named_hosts(&node.program).map(|(setting, _)| HostChoice { setting, file: None });
    listed.or_else(|| {
        let (setting, file) =
            launchers::host_file(&node.program, &node.environment.clone().unwrap_or_default())?;
        Some(HostChoice { setting, file: Some(file) })
    })
}

fn steering_files(graph: &Graph) -> FxHashMap<&[u8], Vec<u8>> {
    let mut files: FxHashMap<&[u8], Vec<u8>> = FxHashMap::default();
    for image in graph.images() {
        for event in graph.events(image) {
            if let Event::Source(source) = event
                && source.kind == SourceKind::Steering
                && let Some(piece) = graph.input_of(image).tables.text(source.text)
            {
                let file = files.entry(&source.path).or_default();
                file.truncate(if source.first_line == 1 { 0 } else { file.len() });
                file.extend_from_slice(piece);
            }
        }
    }
    files
}

fn tally(graph: &Graph, grant: &[Grant], ranks: &[Rank], affinities: &[Option<&str>]) -> Vec<HostPlacement> {
    let granted = grant.iter().map(|grant| (text(&grant.host), Some(grant.slots), None));
    let host_of = |rank: &Rank| graph.host_of(rank.start).unwrap_or("unknown host").to_owned();
    let placed = ranks.iter().map(|rank| (host_of(rank), None, Some(rank)));
    let host = |entries: Vec<(String, Option<u32>, Option<&Rank>)>| {
        let mut ranks: Vec<&Rank> = entries.iter().filter_map(|&(.., rank)| rank).collect();
        ranks.sort_by_key(|rank| rank.number);
        HostPlacement {
            host: entries[0].0.clone(),
            granted: entries.iter().filter_map(|&(_, slots, _)| slots).reduce(u32::saturating_add),
            ranks: ranks.iter().map(|rank| rank.number).collect(),
            cpus: ranks.iter().map(|rank| affinities[rank.application.index()].map(str::to_owned)).collect(),
        }
    };
    grouped(granted.chain(placed), |(name, ..)| short(name)).into_iter().map(host).collect()
}

fn summary(hosts: &[HostPlacement]) -> String {
    let placed = format!("placed {}", sum(hosts.iter().map(|host| host.ranks.len()).collect()));
    match hosts.iter().map(|host| host.granted.map(|slots| slots as usize)).collect() {
        Some(granted) => format!("granted {}, {placed}", sum(granted)),
        None => placed,
    }
}

/// `4+2`, or `64×16+2`.
fn sum(counts: Vec<usize>) -> String {
    const MOST_TERMS: usize = 12;
    let mut terms: Vec<String> = Vec::new();
    for run in counts.chunk_by(PartialEq::eq) {
        match run.len() {
            ..=4 => terms.extend(run.iter().map(usize::to_string)),
            times => terms.push(format!("{times}×{}", run[0])),
        }
    }
    if terms.len() > MOST_TERMS {
        terms.splice(MOST_TERMS.., ["…".to_owned()]);
    }
    terms.join("+")
}

/// Expands `0-3,8`.
pub(crate) fn cpus_in(list: &str) -> BTreeSet<u32> {
    const MOST_CPUS: u32 = 1 << 14;
    let runs = list.split(',').take(MOST_CPUS as usize).filter_map(|run| {
        let (first, last) = run.split_once('-').unwrap_or((run, run));
        Some(first.parse().ok()?..=last.parse::<u32>().ok()?.min(MOST_CPUS))
    });
    runs.flatten().take(MOST_CPUS as usize).collect()
}
