//! A log without time stamps still says in which order things happened.

use super::{Run, Timeline};
use crate::graph::{Graph, ImageId};
use crate::tree::run;

impl Timeline {
    /// Where there are no times, places the lanes' programs by the lines of their logs instead.
    pub fn or_in_log_order(mut self, graph: &Graph) -> Self {
        if self.seconds.is_some() {
            return self;
        }
        let last_line =
            |image: ImageId| graph.records_of(graph.process_of(image)).rev().find_map(|it| it.line());
        for lane in &mut self.lanes {
            let mut from = graph.log_line(lane.line.firsts[0]).unwrap_or(0);
            for image in run(graph, lane.line.firsts[0]) {
                let next = graph.successor(image).and_then(|next| graph.log_line(next));
                let Some(to) = next.or_else(|| last_line(image)).map(|to| to.max(from)) else { break };
                lane.images.push(Run { name: graph.name(image), from: from as f64, to: to as f64, image });
                self.log_lines = self.log_lines.max(Some(to));
                from = to;
            }
        }
        self
    }
}
