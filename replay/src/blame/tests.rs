//! Hand-built trails, for what real shells cannot be made to show. `tests/blame.rs` has the rest.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use recording::{Event, Source, SourceKind, TextId};

use super::*;

/// Blames `A`, which is lost between a shell that runs `text` and `./next`.
fn blame_loss(shell: &str, text: Bytes) -> Blame {
    let program = |argv: &[&str]| Program {
        path: argv[0].into(),
        argv: argv.iter().map(|&word| word.into()).collect(),
        ..Program::default()
    };
    let mut tables = Tables::default();
    tables.define(&Event::Text { id: TextId(1), text });
    let source =
        Source { kind: SourceKind::Script, path: "/job".into(), fd: 10, first_line: 1, text: TextId(1) };
    let record = recording::Record::from(Event::Source(source)).into();
    let trail = Trail {
        program: &program(&[shell, "/job"]),
        before: Some(&Environment::from_iter(["A=1", "B=2"])),
        steps: vec![Step::Record(&record)],
        next: &program(&["./next"]),
        after: &Environment::from_iter(["B=2"]),
        tables: &tables,
    };
    Blamer::default().blame(&trail, &[b"A"]).remove(0)
}

fn line(blame: &Blame) -> Option<u32> {
    blame.place.as_ref()?.line
}

#[test]
fn the_missing_end_of_a_cut_text_may_have_done_it() {
    let text = b"[ -f x ] && unset A\nunset A";
    let blame = blame_loss("dash", Bytes::cut(text));
    assert_eq!((line(&blame), blame.candidates.len()), (None, 2));
    assert_eq!(blame.place.unwrap().range, None);
    assert_eq!(line(&blame_loss("dash", Bytes::cut(b":\nunset A\nech"))), Some(2));
}

#[test]
fn nothing_is_blamed_where_no_line_fits() {
    assert_eq!(blame_loss("bash", "unset B\nA=2\n./next\nunset A\n".into()).place, None);
}

#[test]
fn an_alias_whose_name_expands_to_nothing_is_not_run() {
    assert_eq!(line(&blame_loss("dash", "HOME=\nalias '~=true'\n~\nunset A\n./next\n".into())), Some(4));
}

#[test]
fn deep_nesting_and_endless_work_end_without_a_line() {
    let repeated = |piece: &str| piece.repeat(20_000) + "unset A; unsetenv A";
    let texts =
        ["( ", "$(", "\"${a:-", "{ ", "if (1) ", "a=(", "f() ", "for a; ", "while ", "foreach a ()\n"];
    let endless = ["f() { f; f; }; f", "e='eval $e'; eval $e", "a=x; while :; do a=$a$a$a; done; exit"];
    for text in texts.map(repeated).into_iter().chain(endless.map(String::from)) {
        for shell in ["bash", "tcsh"] {
            let blame = blame_loss(shell, text.as_str().into());
            assert!(
                line(&blame).is_none_or(|line| line as usize == text.lines().count()),
                "{shell}: {:.20}",
                text
            );
        }
    }
}

const PIECES: &str = "if|then|else|elif|fi|endif|for|foreach|while|do|done|end|case|in|esac|switch|endsw|default:|\
    function|f|()|(|)|{|}|[[|]]|((|))|[|]|;|;;|&|&&|<<|<|>|'|\"|`|\\|$|${|$(|$?|#|!|*|=|+=|:|-|A|$A|$@|0|9|a,b|~|\
    unset|unsetenv|export|local|set|setenv|shift|eval|alias|exec|exit|return|break|continue|goto|l:|.|source|\
    module|command|echo|-x|--|./next|/job|\n|\r\n|\u{1}|\u{2}";

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 3000, ..Config::default() })]

    #[test]
    fn any_text_is_survived_and_only_its_own_lines_are_named(
        pieces in prop::collection::vec(
            (prop::sample::select(PIECES.split('|').chain(["|", "||"]).collect::<Vec<_>>()), any::<bool>()),
            0..40,
        ),
        shell in prop::sample::select(vec!["bash", "dash", "ksh", "zsh", "tcsh"]),
    ) {
        let text: String = pieces.iter().flat_map(|&(piece, has_blank)| [piece, if has_blank { " " } else { "" }]).collect();
        let blame = blame_loss(shell, text.as_str().into());
        prop_assert!(line(&blame).is_none_or(|line| (1..=text.lines().count()).contains(&(line as usize))));
    }
}
