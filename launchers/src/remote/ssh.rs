//! `ssh [OPTION…] DESTINATION [OPTION…] COMMAND…`

use bstr::ByteSlice;
use recording::{Bytes, file_name};

use super::{Client, Form, Remote, UNKNOWN_OPTION, is_among};
use crate::shell_words;

const FLAGS: &[u8] = b"1246AaCfGgKkMNnqsTtVvXxYy";
pub const WITH_VALUE: &[u8] = b"BbcDEeFIiJLlmOoPpQRSWw";
/// The options that decide whom ssh reaches, and as whom.
const OF_CONNECTION: &[u8] = b"46BbcFIiJKlmoPpS";
/// The far end often allows these only in the very form in which they are sent.
const SERVERS: &str = "scp rsync sftp-server svnserve cvs hg unison borg git git-upload-pack git-receive-pack \
    git-upload-archive git-lfs-authenticate git-lfs-transfer git-annex-shell";
/// ssh keeps the first value that it gets for a setting.
const UNATTENDED: [&str; 6] =
    ["-T", "-x", "-oBatchMode=yes", "-oConnectTimeout=10", "-oClearAllForwardings=yes", "-oControlMaster=no"];

/// The arguments with which ssh runs a command on this host, and never asks a question.
pub fn ssh_to(host: &[u8], options: &[Bytes]) -> Vec<Bytes> {
    let unattended = UNATTENDED.into_iter().map(Bytes::from);
    unattended.chain(options.iter().cloned()).chain(["--".into(), host.into()]).collect()
}

pub fn parse(argv: &[Bytes]) -> Option<Client> {
    let (mut destination, mut options, mut index) = (None, Vec::new(), 1);
    let mut are_options_over = false;
    while let Some(word) = argv.get(index) {
        match &**word {
            b"--" if !are_options_over => are_options_over = true,
            [b'-', letters @ ..] if !are_options_over && !letters.is_empty() => {
                match read_options(letters, argv.get(index + 1), &mut options) {
                    Some(extra_words) => index += extra_words,
                    None => return Some(Client { name: "ssh", host: None, command: Err(UNKNOWN_OPTION) }),
                }
            }
            _ if destination.is_none() => destination = Some(word),
            _ => break,
        }
        index += 1;
    }
    let has = |letters: &[u8]| options.iter().any(|(letter, _)| letters.contains(letter));
    let sets = |name: &str| {
        options.iter().any(|(letter, value)| {
            *letter == b'o' && value.is_some_and(|it| it.to_ascii_lowercase().contains_str(name))
        })
    };
    let destination = destination.filter(|_| !has(b"GOQV"))?;
    let words = shell_words(&argv[index..]);
    let command = match words.first().map(|word| file_name(word)) {
        _ if has(b"NW") || sets("sessiontype") => Err("it only forwards connections"),
        _ if has(b"s") => Err("it runs a subsystem, such as sftp"),
        None if sets("remotecommand") => Err("its command is set with RemoteCommand"),
        None => Err("it has no command"),
        Some(program) if is_among(program, SERVERS) => Err("it transfers files"),
        Some(_) => {
            let kept = options.iter().filter(|(letter, _)| OF_CONNECTION.contains(letter));
            let kept =
                kept.flat_map(|&(letter, value)| [Some(vec![b'-', letter].into()), value.map(Bytes::from)]);
            let way_back = Some(ssh_to(destination, &kept.flatten().collect::<Vec<_>>()));
            Ok(Remote { way_back, ..Remote::new(index, Form::ShellText) })
        }
    };
    // Grid Engine can be set up to use ssh, under a qrsh that has its recorder already.
    let is_for_qrsh = words.iter().any(|word| file_name(word) == b"qrsh_starter");
    (!is_for_qrsh).then(|| Client { name: "ssh", host: Some(host_of(destination).into()), command })
}

/// Reads one word of options, and tells how many more words that used up.
fn read_options<'a>(
    letters: &'a [u8],
    next: Option<&'a Bytes>,
    options: &mut Vec<(u8, Option<&'a [u8]>)>,
) -> Option<usize> {
    for (place, &letter) in letters.iter().enumerate() {
        if WITH_VALUE.contains(&letter) {
            let rest = &letters[place + 1..];
            options.push((letter, Some(if rest.is_empty() { next? } else { rest })));
            return Some(rest.is_empty().into());
        }
        FLAGS.contains(&letter).then(|| options.push((letter, None)))?;
    }
    Some(0)
}

fn host_of(destination: &[u8]) -> &[u8] {
    let address = destination.strip_prefix(b"ssh://");
    let host = address.unwrap_or(destination).rsplit_str("@").next().unwrap_or_default();
    host.rsplit_once_str(":").filter(|_| address.is_some()).map_or(host, |(host, _port)| host)
}
