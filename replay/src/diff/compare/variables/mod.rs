//! Variables. A difference is noted where it arises, and followed down to whom it reaches.

mod weight;
mod wording;

use std::rc::Rc;

use recording::{Environment, Variable};
use rustc_hash::FxHashMap;

use self::weight::{context, weigh};
use super::{Comparison, PLACE};
use crate::diff::align::{Pair, shape};
use crate::diff::found::{Findings, Found, Weight};
use crate::diff::{Kind, Side};
use crate::graph::ImageId;
use crate::variables::{self, Origin, Origins, by_name, elements, is_list, value_of};

/// How far up a variable that vanished at a hop and came back is looked for.
const MOST_STEPS_BACK: usize = 16;
/// Past this many differing variables, no more are traced to their lines.
const MOST_BLAMED: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Values<'a> {
    good: Option<(&'a [u8], bool)>,
    bad: Option<(&'a [u8], bool)>,
}

/// For each variable that differs at a pair: its values, and the finding that it belongs to.
type Differing<'a> = Rc<FxHashMap<&'a [u8], (Values<'a>, usize)>>;

struct Walk<'a, 'f> {
    comparison: &'a Comparison<'a>,
    findings: &'f mut Findings,
    differing: Vec<Differing<'a>>,
    origins: [Origins<'a>; 2],
    /// Siblings mostly differ as the one before did.
    latest: FxHashMap<&'a [u8], (Option<usize>, Values<'a>, usize)>,
}

pub fn compare<'a>(comparison: &'a Comparison<'a>, findings: &mut Findings) {
    let origins = [Origins::new(comparison.good.graph), Origins::new(comparison.bad.graph)];
    let mut walk =
        Walk { comparison, findings, differing: Vec::new(), origins, latest: FxHashMap::default() };
    for (at, pair) in comparison.each() {
        let differing = walk.step(at, pair);
        let is_end = comparison.bad.graph.application(pair.bad) == pair.bad
            && comparison.bad.graph[pair.bad].role.is_none();
        if is_end && comparison.is_work(pair) {
            let matters = |found: &Found| !matches!(found.weight, Weight::Noise(_));
            for &(_, index) in differing.values() {
                let found = &mut walk.findings.all[index];
                found.images.extend(matters(found).then_some(pair.bad));
            }
        }
        walk.differing.push(differing);
    }
    for found in
        findings.all.iter_mut().filter(|found| found.kind == Kind::Variable && found.images.is_empty())
    {
        // What ssh drops on the way and the launcher then restores is no loss.
        let is_on_other_route = |&at: &usize| {
            let pair = &comparison.pairs[at];
            pair.has_detour() && comparison.bad.graph[pair.bad].role.is_some()
        };
        if found.weight == Weight::Matters && found.at.iter().all(is_on_other_route) {
            found.weight = Weight::Noise(PLACE);
        }
        let work = found.at.iter().filter(|&&at| comparison.is_work(&comparison.pairs[at]));
        found.images = work.map(|&at| comparison.pairs[at].bad).collect();
    }
}

impl<'a> Walk<'a, '_> {
    fn step(&mut self, at: usize, pair: &Pair) -> Differing<'a> {
        let Comparison { good, bad, pairs, .. } = self.comparison;
        let environments = |pair: &Pair| {
            good.graph[pair.good].environment.as_ref().zip(bad.graph[pair.bad].environment.as_ref())
        };
        let above = pair.up.map(|up| (environments(&pairs[up]), self.differing[up].clone()));
        let Some((ours, theirs)) = environments(pair) else {
            let side = if good.graph[pair.good].environment.is_none() { "good" } else { "bad" };
            let found =
                Found::new(Kind::Variable, "", format!("has no recorded environment on the {side} side"));
            self.findings.add(at, pair.bad, found.weighing(Weight::NotComparable));
            return above.map(|(_, differing)| differing).unwrap_or_default();
        };
        let is_kept = |before: &Environment, now: &Environment| before.is_copy_of(now);
        if let Some((Some((good, bad)), differing)) = above
            && is_kept(good, ours)
            && is_kept(bad, theirs)
        {
            return differing;
        }
        let unequal = unequal(ours, theirs);
        let knows_names = unequal.is_empty() || (ours.has_all_names() && theirs.has_all_names());
        let mut differing = FxHashMap::with_capacity_and_hasher(unequal.len(), Default::default());
        for (name, good, bad) in unequal {
            let known = |variable: Option<Variable<'a>>| variable.map(|it| (it.value, it.cut));
            let values = Values { good: known(good), bad: known(bad) };
            let index = self.inherited(pair, name, values).unwrap_or_else(|| match self.latest.get(name) {
                Some(&(up, latest, index)) if up == pair.up && latest == values => {
                    self.findings.all[index].at.push(at);
                    index
                }
                _ => self.arises(at, Case { name, good, bad }, knows_names),
            });
            self.latest.insert(name, (pair.up, values, index));
            differing.insert(name, (values, index));
        }
        Rc::new(differing)
    }

    /// The finding further up of which this is only the continuation.
    fn inherited(&self, pair: &Pair, name: &[u8], values: Values<'a>) -> Option<usize> {
        let above = self.comparison.ancestry(pair.up?).take(MOST_STEPS_BACK);
        let mut known =
            above.enumerate().filter_map(|(steps, up)| Some((steps, *self.differing[up].get(name)?)));
        let goes_on = |&(steps, (earlier, index)): &(usize, (Values<'a>, usize))| {
            let found = &self.findings.all[index];
            let is_alike = (earlier.good.is_some(), earlier.bad.is_some())
                == (values.good.is_some(), values.bad.is_some());
            let has_nothing_new = || match (values.good, values.bad) {
                (Some((good, _)), Some((bad, _))) if is_list(name) => {
                    let (gone, came) = self.comparison.changes(
                        &elements(good),
                        &elements(bad),
                        self.comparison.context(pair),
                    );
                    gone.iter().all(|it| found.gone.contains(it))
                        && came.iter().all(|it| found.came.contains(it))
                }
                _ => is_alike,
            };
            earlier == values || (steps == 0 && found.weight == Weight::Matters && has_nothing_new())
        };
        known.find(goes_on).map(|(_, (_, index))| index)
    }

    fn arises(&mut self, at: usize, case: Case<'a>, knows_names: bool) -> usize {
        let (comparison, pair) = (self.comparison, &self.comparison.pairs[at]);
        let context = context(comparison, pair, case.name);
        let weight = weigh(comparison, pair, &case, context, knows_names);
        let describe = || Found {
            is_derived: context.is_derived,
            ..case.describe(comparison, context).weighing(weight)
        };
        if weight != Weight::Matters {
            return self.findings.add_once((case.name, weight), at, describe);
        }
        let actor = pair.up.map(|up| shape(comparison.bad.graph[comparison.pairs[up].bad].name()));
        let shapes = [case.good, case.bad].map(|variable| variable.map(|it| shape(it.value)));
        let (count, [of_good, of_bad]) = (self.findings.all.len(), &mut self.origins);
        let index = self.findings.add_once((case.name, actor, shapes), at, || {
            let mut found = describe();
            let (good_top, bad_top) = pair.tops();
            found.is_detour = comparison.good.graph[good_top].variable(case.name)
                != case.good.map(|it| it.value)
                || comparison.bad.graph[bad_top].variable(case.name) != case.bad.map(|it| it.value);
            if count < MOST_BLAMED {
                let up = pair.up.map(|up| &comparison.pairs[up]);
                let bad = origin(comparison.bad, of_bad, up.map(|up| up.bad), pair.bad, case.name);
                let mut good =
                    || origin(comparison.good, of_good, up.map(|up| up.good), pair.good, case.name);
                match bad.map(|bad| (bad, "by")).or_else(|| Some((good()?, "in the good run by"))) {
                    Some((origin, lead)) => place(&mut found, origin, lead),
                    None if pair.up.is_none() && !found.is_detour => found.after += ", from the start",
                    None => {}
                }
            }
            found
        });
        let found = &mut self.findings.all[index];
        found.varies |= found.bad != case.bad.map(value_of) && !is_list(case.name);
        index
    }
}

/// By name: the variables whose values are not plainly equal.
fn unequal<'a>(
    good: &'a Environment,
    bad: &'a Environment,
) -> Vec<(&'a [u8], Option<Variable<'a>>, Option<Variable<'a>>)> {
    if good == bad && good.entries().all(|entry| !entry.is_cut()) {
        return Vec::new();
    }
    let mut theirs = by_name(bad);
    let ours = by_name(good).into_iter().map(|(name, good)| (name, Some(good), theirs.remove(name)));
    let mut unequal: Vec<_> =
        ours.filter(|(_, good, bad)| good != bad || good.is_some_and(|it| it.cut)).collect();
    unequal.extend(theirs.into_iter().map(|(name, bad)| (name, None, Some(bad))));
    unequal.sort_unstable_by_key(|&(name, ..)| name);
    unequal
}

pub struct Case<'a> {
    name: &'a [u8],
    good: Option<Variable<'a>>,
    bad: Option<Variable<'a>>,
}

/// The line that last changed the variable on the way from `above` to `image`, if a line did.
fn origin<'a>(
    side: &Side<'a>,
    origins: &mut Origins<'a>,
    above: Option<ImageId>,
    image: ImageId,
    name: &[u8],
) -> Option<Origin> {
    let steps = side.graph.heritage(image);
    steps.take_while(|&step| Some(step) != above).take(MOST_STEPS_BACK).find_map(|step| {
        let change = variables::differences(side.graph, step).into_iter().find(|it| it.name == name)?;
        origins
            .of(step, &[change])
            .pop()
            .filter(|origin| origin.location.file.is_some() || origin.means.is_some())
    })
}

fn place(found: &mut Found, origin: Origin, lead: &str) {
    found.after += &origin.location.brief().map(|line| format!("; {lead} {line}")).unwrap_or_default();
    found.after += &origin.means.map(|means| format!(" ({means})")).unwrap_or_default();
    (found.location, found.is_inferred) = (origin.location, !origin.is_observed);
}
