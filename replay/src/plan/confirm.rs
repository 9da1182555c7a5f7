//! Puts a finding's line to the test: its shell runs with the line and without, and no further
//! than to the first program that showed the loss.

use bstr::ByteSlice;
use recording::{Bytes, Environment, Exit};

use crate::Certainty;
use crate::findings::Finding;
use crate::graph::{Graph, ImageId};
use crate::variables::{Loss, Origin, Stage, losses};
use crate::words::{some_of, text};

pub struct Experiment<'a> {
    pub shell: ImageId,
    pub file: Bytes,
    pub line: u32,
    /// The names of the programs that the shell ran on the way, one for each time. At any other
    /// exec the run is to be ended.
    pub helpers: Vec<Bytes>,
    /// The program at which the loss showed; none if the shell failed first.
    witness: Option<&'a [u8]>,
    losses: Vec<Loss<'a>>,
}

pub enum Verdict {
    Confirmed,
    Withdrawn,
    /// The reason why the re-run shows nothing either way.
    Open(String),
}

/// How far one re-run came.
struct Sighting<'a> {
    program: Option<&'a [u8]>,
    environment: Option<&'a Environment>,
    has_succeeded: bool,
}

fn is_lost(loss: &Loss<'_>, environment: &Environment) -> bool {
    environment.get(loss.difference.name).is_none_or(|value| {
        let has = |part: &&[u8]| value == *part || value.split_str(":").any(|element| element == *part);
        !loss.is_absent && !loss.missing.iter().all(has)
    })
}

fn below(graph: &Graph, top: ImageId) -> impl Iterator<Item = ImageId> {
    graph.below(top).skip(1).filter(move |&image| graph[image].is_known())
}

impl<'a> Experiment<'a> {
    /// None unless the finding blames one line that a shell ran.
    pub fn of(graph: &'a Graph, finding: &Finding) -> Option<Self> {
        let Origin { location, stage: Stage::Shell, .. } = &finding.origin else { return None };
        let (file, line) = (location.file.clone()?, location.line?);
        let is_named = |loss: &Loss<'_>| {
            finding.variables.iter().any(|name| **name == *loss.difference.name)
                && Some(&graph.process_of(loss.actor).id) == finding.process.as_ref()
        };
        let named = |&image: &ImageId| losses(graph, image).into_iter().filter(is_named).collect::<Vec<_>>();
        let losses = finding.images.iter().map(named).find(|losses| !losses.is_empty())?;
        let (shell, at) = (losses[0].actor, losses[0].at);

        let children = &graph[shell].children;
        let last = children.iter().position(|&child| child == at).map_or(children.len(), |index| index + 1);
        let shows_loss = |&&child: &&ImageId| {
            graph[child].environment.as_ref().is_some_and(|it| losses.iter().all(|loss| is_lost(loss, it)))
        };
        let witness = children[..last].iter().rev().take_while(shows_loss).last().copied();
        // A launcher would start a job.
        let on_the_way =
            below(graph, shell).take_while(|&image| Some(image) != witness && graph[image].role.is_none());
        let helpers =
            on_the_way.filter(|&it| graph[it].error.is_none()).map(|it| graph[it].name().into()).collect();
        Some(Self { shell, file, line, helpers, witness: witness.map(|it| graph[it].name()), losses })
    }

    /// Forgets the variables that the shell will not get, such as secrets. False if none is left.
    pub fn narrow_to(&mut self, given: &Environment) -> bool {
        self.losses.retain(|loss| !is_lost(loss, given));
        !self.losses.is_empty()
    }

    /// From the recordings of the two re-runs.
    pub fn judge(&self, with: &Graph, without: &Graph) -> Verdict {
        let open = |why: &str| Verdict::Open(why.to_owned());
        let (Some(with), Some(without)) = (self.sight(with), self.sight(without)) else {
            return open("the shell could not be started");
        };
        let count_lost = |sighting: &Sighting<'_>| {
            sighting.environment.map(|it| self.losses.iter().filter(|loss| is_lost(loss, it)).count())
        };
        let all = Some(self.losses.len());
        let ends_alike = with.program == without.program;
        if count_lost(&with) != all {
            return match with.program == self.witness && with.environment.is_some() {
                true => open("here the shell loses nothing, even with that line"),
                false => open("here the shell took another way, and was stopped before the loss could show"),
            };
        }
        // A shell that failed for want of a variable gets further once it has it.
        let gets_further = self.witness.is_none() && with.program.is_none() && without.program.is_some();
        match count_lost(&without) {
            Some(0) if ends_alike || gets_further => Verdict::Confirmed,
            None if self.witness.is_none() && without.has_succeeded => Verdict::Confirmed,
            lost if lost == all && ends_alike && with.program == self.witness => Verdict::Withdrawn,
            Some(1..) if ends_alike => open("without that line, some of the variables are still lost"),
            _ => open("without that line the shell takes another way, so the two runs do not compare"),
        }
    }

    fn sight<'b>(&self, rerun: &'b Graph) -> Option<Sighting<'b>> {
        let shell = rerun.images().find(|&image| rerun[image].is_known() && rerun[image].error.is_none())?;
        let mut helpers = self.helpers.clone();
        let mut is_helper = |&image: &ImageId| {
            let index = helpers.iter().position(|name| **name == *rerun[image].name());
            index.map(|index| helpers.swap_remove(index)).is_some()
        };
        let stop = below(rerun, shell)
            .find(|image| match rerun[*image].error {
                Some(_) => Some(rerun[*image].name()) == self.witness,
                None => !is_helper(image),
            })
            .map(|image| &rerun[image]);
        Some(Sighting {
            program: stop.map(|image| image.name()),
            environment: stop.map_or(&rerun[shell].last_environment, |image| &image.environment).as_ref(),
            has_succeeded: rerun.exit(shell) == Some(Exit::Code(0)),
        })
    }

    pub fn conclude(&self, graph: &Graph, finding: &mut Finding, verdict: Verdict) {
        let names: Vec<String> = self.losses.iter().map(|loss| text(loss.difference.name)).collect();
        let (names, shell) = (some_of(&names, 5), graph.label(self.shell));
        let place = format!("{}:{}", text(&self.file), self.line);
        let evidence = match verdict {
            Verdict::Confirmed => {
                finding.certainty = Certainty::Confirmed;
                format!("confirmed: run again, {shell} loses {names} with that line, and not without it")
            }
            Verdict::Withdrawn => {
                finding.summary = format!("{shell} lost {names}, at a place that is not known for sure");
                finding.fix =
                    format!("look for what else in the files that {shell} reads removes or replaces {names}");
                finding.origin = Origin { stage: Stage::Shell, ..Origin::default() };
                finding.certainty = Certainty::Inferred;
                format!(
                    "withdrawn: {place} was blamed, but run again without that line, {shell} still loses {names}"
                )
            }
            Verdict::Open(why) => format!("the re-run decides nothing: {why}"),
        };
        finding.evidence.push(evidence);
    }
}
