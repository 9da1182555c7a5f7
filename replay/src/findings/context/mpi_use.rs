//! What a program did with MPI, as far as the recording shows.

use launchers::mpi::{self, Family};
use launchers::{Role, pmi};
use recording::{Event, Milestone, SocketCall};

use crate::graph::{Graph, ImageId};
use crate::stderr::said;

#[derive(Default)]
pub struct MpiUse<'a> {
    pub files: Vec<&'a [u8]>,
    pub family: Option<Family>,
    pub library: Option<&'a [u8]>,
    /// What shows that it began to initialise MPI.
    pub began: Option<&'static str>,
    /// Nothing shows that, but it listened for peers, as `MPI_Init` does.
    pub listened: bool,
    /// `MPI_Init` was seen to return.
    pub returned: bool,
    pub spoke_pmi: bool,
}

impl<'a> MpiUse<'a> {
    pub fn of(graph: &'a Graph, image: ImageId) -> Self {
        let mut found = Self::default();
        let asker = graph.questions(image).find_map(|(name, _)| Family::asking_for(name));
        for event in graph.events(image) {
            match event {
                Event::Loaded { files } => found.files.extend(files.iter().map(|file| &*file.path)),
                Event::Milestone(Milestone::MpiInitCalled) => found.began = Some("called MPI_Init"),
                Event::Milestone(Milestone::MpiInitReturned) => found.returned = true,

                Event::Socket(socket) => found.listened |= socket.call == SocketCall::Listen,
                Event::Message(message) => found.spoke_pmi |= message.kind == pmi::INIT,
                _ => {}
            }
        }
        let loaded = Family::of(&found.files);
        found.library = loaded.map(|(_, library)| library);
        found.family = loaded.map(|(family, _)| family).or(asker).filter(|_| graph[image].role.is_none());
        let own_daemon = graph[image].children.iter().any(|&child| graph[child].role == Some(Role::Proxy));
        let signs = [
            (own_daemon, "started an MPI daemon of its own"),
            (found.spoke_pmi, "spoke PMI"),
            (found.files.iter().any(|path| mpi::is_plug_in(path)), "loaded the plug-ins that MPI_Init loads"),
            (asker.is_some(), "looked up the settings that MPI_Init reads"),
            (complains_of_init(graph, image), "named MPI_Init on stderr"),
        ];
        let sign = signs.into_iter().find(|&(holds, _)| holds).map(|(_, sign)| sign);
        found.began = found.began.or(sign.filter(|_| found.family.is_some()));
        found
    }

    /// Whether it has taken its rank's place in the launch.
    pub fn has_joined(&self) -> bool {
        self.returned || self.spoke_pmi || self.files.iter().any(|path| mpi::is_plug_in(path))
    }

    /// Whether it got into `MPI_Init` and not out again.
    pub fn is_stuck_in_init(&self, graph: &Graph, image: ImageId) -> bool {
        let was_watched = graph.has_reached(image, Milestone::MpiInitCalled);
        !self.returned && (was_watched || complains_of_init(graph, image))
    }
}

fn complains_of_init(graph: &Graph, image: ImageId) -> bool {
    said(graph, image, &["MPI_Init", "MPI_INIT", "PMI_Init", "ompi_mpi_init"]).is_some()
}
