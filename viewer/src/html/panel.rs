//! The panels that open at the side, and the links to them. A panel shows while the address names it.

use std::fmt::Write;

use maud::{Markup, html};

/// What a panel is about.
#[derive(Clone, Copy)]
pub enum Topic<'a> {
    Process(&'a str),
    Variable(&'a [u8]),
    /// The file of the finding with this index.
    File(usize),
}

impl Topic<'_> {
    /// Different for different topics, and of characters that an address keeps as they are.
    pub fn id(self) -> String {
        let (mut id, name) = match self {
            Self::Process(id) => ("process-".to_owned(), id.as_bytes()),
            Self::Variable(name) => ("variable-".to_owned(), name),
            Self::File(finding) => return format!("file-{}", finding + 1),
        };
        for &byte in name {
            match byte.is_ascii_alphanumeric() || b"_.:-".contains(&byte) {
                true => id.push(byte.into()),
                false => _ = write!(id, "~{byte:02x}"),
            }
        }
        id
    }

    pub fn href(self) -> String {
        format!("#{}", self.id())
    }
}

/// `ranks` lets a search for one rank find the panel that stands for it.
pub fn panel(id: &str, kind: &str, title: &str, ranks: Option<&str>, content: Markup) -> Markup {
    html! {
        aside.panel id=(id) tabindex="-1" aria-label=(title) data-ranks=[ranks] {
            header {
                div { p.eyebrow { (kind) } h2 { (title) } }
                // No element has this id, so the page stays where it is.
                a.close href="#_" aria-label="Close" { "×" }
            }
            (content)
        }
    }
}
