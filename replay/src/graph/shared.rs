//! Lets equal things share their memory.

use std::hash::Hash;
use std::sync::Arc;

use recording::{Awaited, Bytes, Channel, Event, Message, Traced};
use rustc_hash::FxHashSet;

use super::Questions;

/// Use one for many recordings.
#[derive(Default)]
pub struct Shared {
    strings: FxHashSet<Bytes>,
    questions: FxHashSet<Questions>,
    /// These name one host's sockets, and so are of no use to the next recording.
    channels: FxHashSet<Arc<[Channel]>>,
    messages: FxHashSet<Arc<Message>>,
}

impl Shared {
    pub(super) fn string(&mut self, text: &mut Bytes) {
        share(&mut self.strings, text);
    }

    pub(super) fn questions(&mut self, mut questions: Questions) -> Questions {
        share(&mut self.questions, &mut questions);
        questions
    }

    pub(super) fn event(&mut self, event: &mut Event) {
        event.visit_strings(&mut |traced| match traced {
            Traced::Text(text) | Traced::Entry(text) | Traced::Value { value: text, .. } => self.string(text),
            Traced::Arguments(words) => words.iter_mut().for_each(|word| self.string(word)),
        });
        match event {
            Event::Message(message) => share(&mut self.messages, message),
            Event::Activity(activity) => {
                if let Awaited::Channels(channels) = &mut activity.on {
                    share(&mut self.channels, channels)
                }
            }

            _ => {}
        }
    }

    pub(super) fn end_recording(&mut self) {
        self.channels.clear();
        self.messages.clear();
    }
}

fn share<T: Clone + Eq + Hash>(known: &mut FxHashSet<T>, value: &mut T) {
    match known.get(value) {
        Some(same) => *value = same.clone(),
        None => _ = known.insert(value.clone()),
    }
}
