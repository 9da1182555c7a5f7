//! What became of each variable along the launch paths.

pub(crate) mod container;
mod difference;
mod folding;
mod history;
mod losses;
mod origin;
mod setter;

pub use self::difference::{Action, Difference, ListChange, differences, last_differences};
pub(crate) use self::difference::{by_name, elements, is_list, value_of};
pub use self::folding::{Arrived, Crossing, Row, Step};
pub use self::history::{Change, History};
pub use self::losses::{Loss, losses};
pub use self::origin::{Origin, Origins, Stage};
pub use self::setter::{Setter, setter};

/// Whether shells and sessions set and drop this variable all the time, so that it tells nothing.
pub fn is_routine(name: &[u8]) -> bool {
    #[rustfmt::skip]
    const ROUTINE: &[&str] = &[
        "_", "PWD", "OLDPWD", "SHLVL", "PS1", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "HOST", "HOSTNAME",
        "HOSTTYPE", "MACHTYPE", "OSTYPE", "VENDOR", "GROUP", "NLSPATH", "_AST_FEATURES", "A__z",
        "XDG_SESSION_*", "MOTD_SHOWN", "MAIL",
    ];
    launchers::matches(ROUTINE, name)
}

/// The function that bash exports in this variable.
pub(crate) fn function_in(variable: &[u8]) -> Option<&[u8]> {
    let rest = variable.strip_prefix(b"BASH_FUNC_")?;
    rest.strip_suffix(b"%%").or(rest.strip_suffix(b"()"))
}

/// Whether a launcher gives this variable to its ranks, which find their peers by it.
pub(crate) fn is_wiring(name: &[u8]) -> bool {
    launchers::ALL.iter().any(|launcher| launchers::matches(launcher.wiring(), name))
}
