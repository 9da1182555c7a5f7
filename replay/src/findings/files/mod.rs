//! Rules about programs, files and what a node lacks.

mod byte_order_mark;
mod command_garbled;
mod command_not_found;
mod cross_memory;
mod facts;
mod file_missing;
mod hook_failed;
mod illegal_instruction;
mod installation_moved;
mod installs_differ;
mod interpreter_missing;
mod job_output;
mod library_missing;
mod line_ends;
mod no_space;
mod noexec_mount;
mod not_executable;
mod out_of_memory;
mod prefix_misplaced;
mod program_busy;
mod python_module;
mod ranks_differ;
mod refusal;
mod script_error;
mod scripts;
mod set_up_failed;
mod set_up_skipped;
mod setting_unused;
mod symbol_missing;
mod temporary_folder;
mod two_mpi_libraries;
mod unfound;
mod victims;
mod wants;
mod working_folder;
mod wrong_format;
mod wrong_shell;

use super::Rule;

/// These lead to what looks like a wrong launcher or a limit of the process's own.
pub const FIRST_RULES: &[Rule] = &[out_of_memory::find, two_mpi_libraries::find];

/// A script with the wrong line ends is also "not found", so the more exact rule comes first.
pub const RULES: &[Rule] = &[
    job_output::find,
    line_ends::find,
    byte_order_mark::find,
    command_garbled::find,
    working_folder::find,
    interpreter_missing::find,
    noexec_mount::find,
    not_executable::find,
    wrong_format::find,
    program_busy::find,
    wrong_shell::find,
    prefix_misplaced::find,
    set_up_skipped::find,
    setting_unused::find,
    set_up_failed::find,
    command_not_found::find,
    library_missing::find,
    symbol_missing::find,
    python_module::find,
    no_space::find,
    temporary_folder::find,
    illegal_instruction::find,
    cross_memory::find,
    installation_moved::find,
    installs_differ::find,
    ranks_differ::find,
];

/// These fit many failures, and so wait until every other cause has been tried.
pub const LAST_RULES: &[Rule] = &[script_error::find, file_missing::find, hook_failed::find];
