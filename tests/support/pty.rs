//! A program on a real pseudo-terminal, whose screen an emulator keeps.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::termios::{LocalFlags, tcgetattr};

/// Only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(120);
const END_OF_FRAME: &[u8] = b"\x1b[?2026l";

const KEYS: &[(&str, &str)] = &[
    ("Up", "\x1b[A"),
    ("Down", "\x1b[B"),
    ("Right", "\x1b[C"),
    ("Left", "\x1b[D"),
    ("PgUp", "\x1b[5~"),
    ("PgDn", "\x1b[6~"),
    ("Enter", "\r"),
    ("Esc", "\x1b"),
    ("Tab", "\t"),
    ("Space", " "),
];

pub struct Pty {
    /// All that the program has written.
    pub output: Vec<u8>,
    pub child: Child,
    master: Option<PtyMaster>,
    slave: File,
    emulator: vt100::Parser,
    /// How much of the output the emulator has had.
    emulated: usize,
    frames: usize,
}

fn set_size(slave: &File, (columns, rows): (u16, u16)) {
    let size = ["cols".to_owned(), columns.to_string(), "rows".to_owned(), rows.to_string()];
    assert!(Command::new("stty").args(size).stdin(slave.try_clone().unwrap()).status().unwrap().success());
}

impl Pty {
    /// The words are those of `env`, so they may begin with variables. The size is columns by rows.
    pub fn start(folder: &Path, words: &[&str], size: (u16, u16)) -> Self {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let mut options = File::options();
        options.read(true).write(true).custom_flags(OFlag::O_NOCTTY.bits());
        let slave = options.open(ptsname_r(&master).unwrap()).unwrap();
        set_size(&slave, size);
        let mut command = Command::new("setsid");
        command.args(["--ctty", "env", "--default-signal", "-i", "TERM=xterm", "PATH=/usr/bin:/bin"]);
        let copy = || slave.try_clone().unwrap();
        let child =
            command.args(words).current_dir(folder).stdin(copy()).stdout(copy()).stderr(copy()).spawn();
        let emulator = vt100::Parser::new(size.1.try_into().unwrap(), size.0.try_into().unwrap(), 0);
        Self {
            output: Vec::new(),
            child: child.unwrap(),
            master: Some(master),
            slave,
            emulator,
            emulated: 0,
            frames: 0,
        }
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    pub fn text(&self) -> String {
        let rows = self.screen().rows(0, self.screen().size().1.get());
        rows.map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    fn read(&mut self) {
        let Some(master) = &mut self.master else { return std::thread::sleep(Duration::from_millis(10)) };
        if poll(&mut [PollFd::new(master.as_fd(), PollFlags::POLLIN)], 10_u8) == Ok(1) {
            let mut piece = [0; 1 << 14];
            let count = master.read(&mut piece).unwrap();
            let from = self.output.len().saturating_sub(END_OF_FRAME.len() - 1);
            self.output.extend(&piece[..count]);
            self.frames +=
                self.output[from..].windows(END_OF_FRAME.len()).filter(|it| *it == END_OF_FRAME).count();
            let new = &self.output[self.emulated..];
            let whole = new.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            // A terminal gives this character a cell, which the emulator does not.
            self.emulator.process(whole.replace(char::REPLACEMENT_CHARACTER, "?").as_bytes());
            self.emulated += whole.len();
        }
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut is_so: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while !is_so(self) {
            assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}:\n{}", self.text());
            self.read();
        }
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        self.wait_until(&format!("the screen shows {text:?}"), |pty| pty.text().contains(text));
    }

    /// Until the viewer has drawn one more frame than this many.
    #[track_caller]
    pub fn wait_for_frame(&mut self, frames: usize) {
        self.wait_until("a frame is drawn", |pty| {
            let has_ended = pty.child.try_wait().unwrap().is_some();
            if has_ended {
                pty.wait_for_end();
            }
            assert!(!has_ended, "it ended:\n{}", pty.text());
            pty.frames > frames
        });
    }

    pub fn send(&mut self, input: &str) {
        self.master.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
    }

    /// Sends one key or one report of the mouse, and waits for the frame that follows.
    #[track_caller]
    pub fn input(&mut self, input: &str) {
        let frames = self.frames;
        self.send(input);
        self.wait_for_frame(frames);
    }

    /// Each word is the name of a key, or else letters to type.
    #[track_caller]
    pub fn press(&mut self, keys: &str) {
        for word in keys.split_whitespace() {
            match KEYS.iter().find(|(name, _)| *name == word) {
                Some((_, input)) => self.input(input),
                None => word.chars().for_each(|letter| self.input(&letter.to_string())),
            }
        }
    }

    pub fn resize(&mut self, size: (u16, u16)) {
        self.emulator.screen_mut().set_size(size.1.try_into().unwrap(), size.0.try_into().unwrap());
        set_size(&self.slave, size);
    }

    pub fn hang_up(&mut self) {
        self.master = None;
    }

    /// Afterwards the screen has all that the program wrote.
    #[track_caller]
    pub fn wait_for_end(&mut self) -> ExitStatus {
        self.wait_until("it ends", |pty| pty.child.try_wait().unwrap().is_some());
        if self.master.is_some() {
            self.slave.write_all(b"\0").unwrap();
            self.wait_until("all is read", |pty| pty.output.ends_with(b"\0"));
            self.output.pop();
            self.emulated = self.output.len();
        }
        self.child.wait().unwrap()
    }

    /// Whether a shell would find the terminal as it left it.
    pub fn is_restored(&self) -> bool {
        let (screen, cooked) = (self.screen(), LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG);
        tcgetattr(&self.slave).unwrap().local_flags.contains(cooked)
            && !screen.alternate_screen()
            && !screen.hide_cursor()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
