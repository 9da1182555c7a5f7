//! What both targets do with the records that they have read.

use std::convert::Infallible;

use recording::{Anonymizer, Header, Key, Masker, Record};
use replay::graph::Builder;
use replay::variables::History;
use replay::{blind_spots, findings, placement, sockets, stalls, timeline, tree};

pub fn masker() -> Masker {
    Masker::new(Key::from_hex(&"0".repeat(64)).unwrap(), &launchers::Known)
}

pub fn answer(mut recordings: Vec<(Header, Vec<Record>)>) {
    let mut builder = Builder::default();
    for (header, records) in recordings.clone() {
        let Ok(()) = builder.add::<Infallible>("input", header, records.into_iter().map(Ok));
    }
    let graph = &builder.finish();
    let page = &mut viewer::Page::new(Vec::new(), false);
    viewer::explanation(page, &findings::explain(graph));
    viewer::environment(page, &History::all(graph));
    viewer::tree(
        page,
        &tree::outline(graph, false),
        &placement::placements(graph),
        &blind_spots::find(graph),
    );
    viewer::stalls(page, &stalls::stalls(graph));
    viewer::perfetto(graph, &timeline::timeline(graph, true), &[]);
    tree::tree(graph);
    sockets::sockets(graph);
    Anonymizer::apply(&mut recordings).unwrap();
}
