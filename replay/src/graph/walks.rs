//! The ways through the graph.

use super::{Graph, ImageId, Rank};

impl Graph {
    /// In launch order: each before the images below it.
    pub fn images(&self) -> impl DoubleEndedIterator<Item = ImageId> + '_ {
        self.order.iter().copied()
    }

    /// The images that begin a command or a job: those without a parent, and what daemons started.
    pub(crate) fn tops(&self) -> impl Iterator<Item = ImageId> + '_ {
        self.images().filter(|&image| self[image].parent.is_none() || self[image].started_by.is_some())
    }

    /// This image, then each earlier one on its launch path.
    pub fn ancestry(&self, image: ImageId) -> impl Iterator<Item = ImageId> + '_ {
        std::iter::successors(Some(image), |&image| self[image].parent)
    }

    /// This image, then each from which its environment came.
    pub(crate) fn heritage(&self, image: ImageId) -> impl Iterator<Item = ImageId> + '_ {
        std::iter::successors(Some(image), |&image| self[image].heir_of)
    }

    /// This image, then each that forked or exec'd the one before. It stays on one host.
    pub(crate) fn kernel_ancestry(&self, image: ImageId) -> impl Iterator<Item = ImageId> + '_ {
        std::iter::successors(Some(image), |&image| self[image].kernel_parent)
    }

    /// This image, then all that have it on their launch paths.
    pub(crate) fn below(&self, top: ImageId) -> impl Iterator<Item = ImageId> + '_ {
        let span = self.position(top).map_or(0..0, |start| start..self[top].span.1 as usize);
        self.order[span].iter().copied()
    }

    /// Whether `image` is `ancestor`, or has it on its launch path.
    pub(crate) fn leads_to(&self, ancestor: ImageId, image: ImageId) -> bool {
        let (start, end) = self[ancestor].span;
        (start..end).contains(&self[image].span.0)
    }

    /// Its place in [`Self::images`]; none if narrowing left it out.
    pub fn position(&self, image: ImageId) -> Option<usize> {
        Some(self[image].span.0 as usize).filter(|&position| self.order.get(position) == Some(&image))
    }

    pub fn ranks(&self) -> impl Iterator<Item = Rank> + '_ {
        self.images().filter_map(|image| self[image].rank.filter(|rank| rank.start == image))
    }

    /// The application of each rank.
    pub(crate) fn applications(&self) -> impl Iterator<Item = ImageId> + '_ {
        self.ranks().map(|rank| rank.application)
    }

    /// The same or, without ranks, the programs that do the work of commands and jobs.
    pub(crate) fn workers(&self) -> Vec<ImageId> {
        let mut all: Vec<ImageId> = self.applications().collect();
        if all.is_empty() {
            all.extend(self.tops().map(|top| self.application(top)).filter(|&it| self[it].role.is_none()));
        }
        all
    }

    /// The numbers of the ranks that these images belong to.
    pub(crate) fn rank_numbers(&self, images: &[ImageId]) -> impl Iterator<Item = u32> {
        images.iter().filter_map(|&image| Some(self[image].rank?.number))
    }
}
