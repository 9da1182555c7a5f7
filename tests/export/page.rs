//! The page, in Chromium and by its size.

use crate::support::synthetic::{Plant, spread, write};
use crate::support::{Launch, Scratch, User, assert_mentions, repository};
use crate::{export, record_hostile};

/// `browser/page.test.js` has the cases.
#[test]
fn a_reader_finds_the_cause_in_chromium() {
    let scratch = Scratch::new();
    record_hostile(&scratch);
    write(&scratch.join("large.trace"), spread(0, 1024, Plant::LoneValue(777), true));
    for arguments in [
        "@recordings/openpbs.bad -o pbs.html",
        "@logs/pbs-bad.strace.zst --against @logs/pbs-good.strace.zst -o diff.html",
        "@stalls/slow-dns.trace -o stall.html",
        "hostile.trace",
        "large.trace",
    ] {
        export(&scratch, &format!("{arguments} --to html")).expect_success();
    }
    scratch.write("pixel.svg", "<svg xmlns='http://www.w3.org/2000/svg' width='1' height='1'/>");
    let intruders =
        "<script>document.title='obeyed'</script><style>h1{display:none}</style><img src=pixel.svg>";
    scratch.write("tampered.html", scratch.read("pbs.html").replace("<main>", &format!("<main>{intruders}")));
    let cases = repository("tests/export/browser/page.test.js");
    let run =
        scratch.isolated(User::Root, "node").arg("--test-reporter=tap").arg(cases).run().expect_success();
    assert_mentions(&run.stdout, &["# fail 0", "# skipped 0"]);
}

/// `benches/page.rs` goes on to 65,536 ranks.
#[test]
fn more_ranks_make_the_page_no_larger_and_alike_ones_do_not_stand_out() {
    let scratch = Scratch::new();
    let page = |ranks, plant| {
        write(&scratch.join("job"), spread(0, ranks, plant, true));
        export(&scratch, "job --to html -o -").expect_success().stdout
    };
    let (small, large) = (page(320, Plant::Nothing), page(1280, Plant::LoneValue(777)));
    assert!(!small.contains("Stands out") && large.contains("differs in SETTING_7"));
    assert!(large.len() < small.len() * 3 / 2, "{} bytes, from {}", large.len(), small.len());
}
