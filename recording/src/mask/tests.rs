use proptest::prelude::*;

use super::*;
use crate::{Edit, Environment, EnvironmentId, Exec, Program, Protocol};

struct NoLaunchers;

impl Conventions for NoLaunchers {
    fn is_secret(&self, _: &[u8]) -> bool {
        false
    }

    fn steering_files(&self, _: &Program, _: Option<&Environment>) -> Vec<Bytes> {
        Vec::new()
    }

    fn protocol(&self, _: Option<&Program>, _: Option<&Environment>) -> Option<&'static dyn Protocol> {
        None
    }
}

fn masked(events: impl IntoIterator<Item = Event>) -> Vec<Record> {
    let mut records: Vec<Record> = events.into_iter().map(Into::into).collect();
    Masker::new(Key::from_hex(&"7".repeat(64)).unwrap(), &NoLaunchers).mask(&mut records);
    records
}

fn json(events: impl IntoIterator<Item = Event>) -> String {
    serde_json::to_string(&masked(events)).unwrap()
}

fn text(text: &str) -> Event {
    Event::Stderr { text: text.into() }
}

fn variable(entry: &str) -> Event {
    Event::Environment { id: EnvironmentId(1), base: None, edits: vec![Edit::Entry(entry.into())] }
}

fn arguments(argv: &[&str]) -> Event {
    let program = Program { argv: argv.iter().map(|&word| word.into()).collect(), ..Program::default() };
    Event::Exec(Box::new(Exec { program, ..Exec::default() }))
}

#[test]
fn secrets_are_known_by_name_or_shape() {
    let names =
        ["API_TOKEN", "PGPASSWORD", "PBS_JOBCOOKIE", "SLURM_JWT", "WANDB_API_KEY", "DB_PASS", "MYSQL_PWD"];
    let mut events: Vec<Event> = names.iter().map(|name| variable(&format!("{name}=hunter22"))).collect();
    events.extend([
        variable("DATABASE=postgres://app:hunter22@db/main"),
        variable("OPTIONS=-v --password hunter22"),
        variable("SECRET=a b hunter22"),
        text("export API_TOKEN='hunter22'"),
        text("setenv API_TOKEN \"hunter22\""),
        text(": ${API_TOKEN:=hunter22}"),
        text("password = hunter22"),
        text(r#"{"client_secret": "hunter22"}"#),
        text("bad token: hunter22"),
        text("curl -H 'Authorization: Bearer hunter22hunter22'"),
        text("ghp_hunter22hunter22hunter22"),
        text("MUNGE:hunter22hunter22hunter22:"),
        text("-----BEGIN PRIVATE KEY-----\nhunter22\n-----END PRIVATE KEY-----"),
        text("secretKey=hunter22"),
        variable("NOTIFY=https://hooks.slack.com/services/T0000/B0000/hunter22hunter22"),
        text("curl https://api.telegram.org/bot1234567:hunter22hunter22hunter22hunter22/sendMessage"),
        text("/usr/bin/sshpass -p 'two hunter22' ssh node1"),
        text("x=$(curl -s \\\n  -u \"kim:hunter22\" https://host)"),
        text("mysql -u kim -phunter22 <query"),
        arguments(&["timeout", "5", "/usr/bin/sshpass", "-p", "hunter22", "ssh"]),
        arguments(&["ipmitool", "-H", "bmc", "-Phunter22"]),
        arguments(&["curl", "--user", "kim:hunter22"]),
        arguments(&["xauth", "add", ":10", "MIT-MAGIC-COOKIE-1", "hunter22"]),
        arguments(&["tool", "--api-key", "hunter22"]),
        arguments(&["tool", "--token=hunter22"]),
        arguments(&["mpiexec", "-genv", "API_TOKEN", "hunter22"]),
        arguments(&["env", "PASSWORD=two hunter22"]),
        arguments(&["sh", "-c", "API_TOKEN=hunter22 run"]),
    ]);
    for event in events {
        assert!(!json([event.clone()]).contains("hunter22"), "{event:?}");
    }
}

#[test]
fn what_only_resembles_a_secret_is_left() {
    for event in [
        variable("SSH_AUTH_SOCK=/run/agent"),
        variable("TOKENIZERS_PARALLELISM=false"),
        variable("API_KEY_FILE=/etc/app/key"),
        variable("SGE_O_PWD=/home/alice"),
        variable("BASH_FUNC_get_token%%=() { cat file; }"),
        text("export API_TOKEN=$(cat file) OTHER_TOKEN=\"$API_TOKEN\"; local key=option"),
        text("[ \"$API_TOKEN\" = unset ] && API_TOKEN= command"),
        text("password: No such file or directory"),
        text("sshpass -p \"$WORD\" ssh; curl -u kim https://host; mysql -p results; mkdir -p out"),
        arguments(&["sshpass", "-e", "ssh", "-p", "2222"]),
        arguments(&["sort", "--key", "2,2n", "--token-file", "path"]),
    ] {
        assert_eq!(masked([event.clone()])[0].event, event);
    }
}

#[test]
fn the_start_of_a_secret_is_masked_where_a_log_cut_it() {
    let cut = Event::Stderr { text: Bytes::cut(b"using 0123456789") };
    assert!(!json([cut, variable("API_TOKEN=0123456789abcdef")]).contains("012345"));
}

/// Work that grew with the square of these lengths would never end.
#[test]
fn long_lists_are_read_once() {
    for element in ["a:", "TOKEN=$"] {
        let event = text(&element.repeat(200_000));
        assert!(masked([event.clone()])[0].event == event);
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_known_value_is_masked_anywhere_and_lines_keep_their_numbers(
        secret in "[G-Z]{8,20}(\n[G-Z]{16,20})?",
        before in "[ -F\n]{0,30}",
        after in "[ -F\n]{0,30}",
    ) {
        let whole = format!("{before}{secret}{after}");
        let records = masked([text(&whole), variable(&format!("A_TOKEN={secret}"))]);
        let Event::Stderr { text } = &records[0].event else { unreachable!() };
        prop_assert!(secret.lines().all(|line| !text.contains_str(line)));
        prop_assert_eq!(text.split_str("\n").count(), whole.split('\n').count());
    }

    #[test]
    fn masking_twice_changes_nothing_more(line in r#"(TOKEN|--password|setenv|sshpass -p|curl -u|[=:'" $x\n]|hunter22){0,12}"#) {
        let once = masked([text(&line), variable(&line), arguments(&["sh", &line])]);
        prop_assert_eq!(masked(once.iter().map(|record| record.event.clone())), once);
    }
}
