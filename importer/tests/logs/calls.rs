//! What is made of the calls: descriptors, sockets, failures and state.

use recording::Event;

use super::{check, read, told};

/// Checks what follows the exec of a program as process 1.
#[track_caller]
fn check_in(program: &str, calls: &str, expected: &[&str]) {
    let lines = calls.lines().map(|call| format!("1 {call}\n")).collect::<String>();
    let log = format!("1 execve(\"{program}\", [\"x\", \"-c\", \"x\"], []) = 0\n{lines}");
    let events = told(&read(log).unwrap());
    assert_eq!(
        events[2..].iter().map(|event| event.strip_prefix("1 ").unwrap_or(event)).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn a_file_is_followed_through_copies_of_its_descriptor() {
    check_in(
        "/bin/tcsh",
        r#"chdir("/etc") = 0
openat(AT_FDCWD, "./site.csh", O_RDONLY) = 3
dup(3) = 4
fcntl(4, F_DUPFD, 7) = 7
close(3) = 0
read(7, "a 1\nb", 5) = 5
lseek(4, 0, SEEK_CUR) = 5
read(7, " 2\n", 4096) = 3
close_range(3, 4294967295, 0) = 0
read(7, "not that file\n", 4096) = 14"#,
        &["source /etc/site.csh:1 a 1", "source /etc/site.csh:2 b 2"],
    );
}

#[test]
fn a_note_names_a_file_whose_open_was_filtered_out() {
    check_in(
        "/bin/tcsh",
        r#"read(6</etc/a,\x20b.csh>, "a 1\n", 4096) = 4
read(6</etc/c.csh>, "c 1\n", 4096) = 4"#,
        &["source /etc/a, b.csh:1 a 1", "source /etc/c.csh:1 c 1"],
    );
}

#[test]
fn a_key_that_is_read_or_printed_is_not_kept() {
    check_in(
        "/usr/bin/ssh",
        r#"openat(AT_FDCWD, "/home/kim/.ssh/id", O_RDONLY) = 3
read(3, "private\n", 4096) = 8
write(1, "private\n", 8) = 8"#,
        &[],
    );
}

#[test]
fn a_secret_is_masked_before_the_line_that_shows_it_to_be_one() {
    let log = "1 write(2, \"got 0123ABCD\\n\", 13) = 13\n1 execve(\"/a\", [\"a\"], [\"PBS_JOBCOOKIE=0123ABCD\"]) = 0";
    let events = told(&read(log).unwrap()).concat();
    assert!(events.contains("got [masked:") && !events.contains("0123ABCD"), "{events}");
}

#[test]
fn a_key_is_masked_though_it_comes_a_line_at_a_time() {
    let lines = [
        "-----BEGIN RSA PRIVATE KEY-----",
        "Zmlyc3Q",
        "c2Vjb25k",
        "-----END RSA PRIVATE KEY-----",
        "echo after",
    ];
    for call in ["write(2, \"@\\n\", #) = #", "read(6, \"@\\n\", 4096) = #"] {
        let calls = lines.map(|line| {
            format!("1 {}\n", call.replace('#', &(line.len() + 1).to_string()).replace('@', line))
        });
        let start = "1 execve(\"/bin/tcsh\", [\"tcsh\", \"job\"], []) = 0\n1 open(\"/job\", O_RDONLY) = 6\n1 fstat(6, {st_mode=S_IFREG, st_size=999}) = 0\n";
        let events = told(&read(start.to_owned() + &calls.concat()).unwrap()).concat();
        assert!(
            events.contains("echo after") && !events.contains("Zmlyc3Q") && !events.contains("c2Vjb25k"),
            "{events}"
        );
    }
}

#[test]
fn only_a_copy_of_stderr_counts_as_stderr() {
    check_in(
        "/bin/bash",
        r#"fcntl(1, F_DUPFD, 10) = 10
dup2(2, 1) = 1
write(1, "warning\n", 8) = 8
dup2(10, 1) = 1
dup2(1, 2) = 2
write(1, "result\n", 7) = 7"#,
        &["stderr warning"],
    );
}

#[test]
fn a_connect_that_does_not_block_gets_its_outcome() {
    let start = r#"socket(AF_INET, SOCK_STREAM|SOCK_NONBLOCK, IPPROTO_IP) = 3
connect(3, {sa_family=AF_INET, sin_port=htons(22), sin_addr=inet_addr("192.0.2.2")}, 16) = -1 EINPROGRESS (Operation now in progress)"#;
    for (call, outcome) in [
        ("getsockopt(3, SOL_SOCKET, SO_ERROR, [0], [4]) = 0", "Connected #1 - 192.0.2.2:22"),
        (
            "getsockopt(3, SOL_SOCKET, SO_ERROR, [ECONNREFUSED], [4]) = 0",
            "Connected #1 - 192.0.2.2:22 ECONNREFUSED",
        ),
        ("getsockopt(3, 0x1, 0x4, [113], [4]) = 0", "Connected #1 - 192.0.2.2:22 EHOSTUNREACH"),
        ("write(3, \"x\", 1) = 1", "Connected #1 - 192.0.2.2:22"),
    ] {
        check_in("/a", &format!("{start}\n{call}"), &["Connect #1 - 192.0.2.2:22 EINPROGRESS", outcome]);
    }
}

#[test]
fn addresses_are_read_in_every_notation() {
    for (given, shown) in [
        (r#"{sa_family=0x2, sin_port="\x00\x16", sin_addr="\xc0\x00\x02\x02"}"#, "192.0.2.2:22"),
        (
            r#"{sa_family=0x2 /* AF_INET */, sin_port="\x00\x16" /* htons(22) */, sin_addr="\xc0\x00\x02\x02" /* inet_addr("192.0.2.2") */}"#,
            "192.0.2.2:22",
        ),
        (
            r#"{sa_family=AF_INET6, sin6_port=htons(22), sin6_flowinfo=htonl(0), inet_pton(AF_INET6, "::1", &sin6_addr), sin6_scope_id=0}"#,
            "[::1]:22",
        ),
        (
            r#"{sa_family=AF_INET6, sin6_port=htons(22), inet_pton(AF_INET6, "::ffff:192.0.2.2", &sin6_addr)}"#,
            "192.0.2.2:22",
        ),
        (r#"{sa_family=AF_UNIX, sun_path=@"\x61b"}"#, "@ab"),
    ] {
        check_in("/a", &format!("connect(3, {given}, 16) = 0"), &[&format!("Connect #1 - {shown}")]);
    }
}

#[test]
fn a_note_gives_the_port_that_was_never_asked_for() {
    check_in(
        "/a",
        r#"write(3<TCP:[192.0.2.1:4000->192.0.2.2:22]>, "x", 1) = 1"#,
        &["Named #1 192.0.2.1:4000 192.0.2.2:22"],
    );
}

#[test]
fn a_passed_socket_stays_the_same_socket() {
    check(
        r#"1 socketpair(AF_UNIX, SOCK_STREAM, 0, [3, 4]) = 0
1 fork() = 2
1 accept(5, {sa_family=AF_INET, sin_port=htons(4000), sin_addr=inet_addr("192.0.2.1")}, [16]) = 6
1 sendmsg(3, {msg_name=NULL, msg_iov=[{iov_base="x", iov_len=1}], msg_control=[{cmsg_len=20, cmsg_level=SOL_SOCKET, cmsg_type=SCM_RIGHTS, cmsg_data=[6]}]}, 0 <unfinished ...>
2 recvmsg(4, {msg_name=NULL, msg_iov=[{iov_base="x", iov_len=1}], msg_control=[{cmsg_len=20, cmsg_level=SOL_SOCKET, cmsg_type=SCM_RIGHTS, cmsg_data=[9]}]}, 0) = 1
1 <... sendmsg resumed>) = 1"#,
        &["1 root", "2 child of 1", "1 Accept #4 - 192.0.2.1:4000", "2 Received #4 - 192.0.2.1:4000"],
    );
}

#[test]
fn questions_to_a_name_server_are_found() {
    let server = r#"{sa_family=AF_INET, sin_port=htons(53), sin_addr=inet_addr("192.0.2.53")}"#;
    let question = r#""\1\2\1\0\0\1\0\0\0\0\0\0\5node1\0\0\1\0\1""#;
    let lookup = "lookup node1 at 192.0.2.53:53";
    check_in("/a", &format!("sendto(3, {question}, 23, 0, {server}, 16) = 23"), &[lookup]);
    check_in(
        "/a",
        &format!(
            "connect(3, {server}, 16) = 0\nsendmmsg(3, [{{msg_hdr={{msg_name=NULL, msg_namelen=0, msg_iov=[{{iov_base={question}, iov_len=23}}], msg_iovlen=1}}, msg_len=23}}], 1, 0) = 1"
        ),
        &["Connect #1 - 192.0.2.53:53", lookup],
    );
}

#[test]
fn only_a_fruitless_search_before_a_failure_is_kept() {
    let search = r#"open("/a/libc.so", O_RDONLY) = -1 ENOENT (No such file or directory)
open("/b/libc.so", O_RDONLY) = 3
open("/a/libmpi.so", O_RDONLY) = -1 ENOENT (No such file or directory)"#;
    check_in("/a", &format!("{search}\nexit_group(127) = ?"), &["missed /a/libmpi.so ENOENT", "Code(127)"]);
    check_in("/a", &format!("{search}\nexit_group(0) = ?"), &["Code(0)"]);
}

#[test]
fn state_is_taken_from_the_calls_that_set_it() {
    let records = read(
        r#"1 prlimit64(0, RLIMIT_STACK, {rlim_cur=8192*1024, rlim_max=RLIM64_INFINITY}, NULL) = 0
1 sched_setaffinity(0, 8, [0 1 2 5]) = 0
1 umask(027) = 022
1 setuid(1000) = 0
1 open("/kept", O_RDONLY) = 3
1 open("/closed", O_RDONLY|O_CLOEXEC) = 4
1 execve("/a", ["a"], []) = 0"#,
    );
    let states: Vec<_> = (records.unwrap().into_iter())
        .filter_map(|record| if let Event::State(state) = record.event { Some(state) } else { None })
        .collect();
    let stack = &states[0].limits.as_ref().unwrap()[0];
    assert_eq!((&*stack.name, stack.soft, stack.hard), ("stack", Some(8 << 20), None));
    assert_eq!(states[1].affinity.as_deref(), Some("0-2,5"));
    assert_eq!(states[2].umask, Some(0o27));
    assert_eq!(states[3].ids.as_ref().unwrap().euid, 1000);
    assert_eq!(states[4].descriptors.iter().flatten().map(|open| open.fd).collect::<Vec<_>>(), [3]);
}
