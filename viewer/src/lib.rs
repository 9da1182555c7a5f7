//! Shows answers: as text, in the terminal viewer, as a page and in other tools' formats. It computes none.

mod bisect;
mod diff;
mod dot;
mod explain;
mod fit;
mod html;
mod name;
mod page;
mod perfetto;
mod playback;
mod row;
mod script;
mod show;
mod sockets;
mod stalls;
pub mod terminal;
mod tree;
mod variables;

pub use self::bisect::bisection;
pub use self::diff::differences;
pub use self::dot::dot;
pub use self::explain::explanation;
pub use self::html::{Against, Report, html};
pub use self::name::{hint, own_name, set_own_name};
pub use self::page::{Page, escaped};
pub use self::perfetto::perfetto;
pub use self::playback::{moment, playback};
pub use self::script::{command_line, script};
pub use self::show::process;
pub use self::sockets::sockets;
pub use self::stalls::stalls;
pub use self::tree::tree;
pub use self::variables::{environment, story};
