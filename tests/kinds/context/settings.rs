//! Settings that nothing reads, or whose values are wrong.

use std::collections::BTreeSet;

use crate::case::Case;
use crate::support::{Launch, User};

const KIND: &str = "setting-ignored";

#[test]
fn a_misspelt_mca_parameter() {
    let case = Case::new();
    // No list of ours has this name: only the recording shows it.
    let launch = |name| format!("mpirun.openmpi --mca {name} 0 --mca btl_openib_use_eager_rdma 0 -n 1 true");
    case.fails(&launch("plm_rsh_pass_envrion_mca_params"), KIND, &["write plm_rsh_pass_environ_mca_params"]);
    case.passes(&launch("plm_rsh_pass_environ_mca_params"));
    case.fails_as(User::Ordinary, &launch("plm_rsh_launch_agent"), KIND, &["nothing read", "plm_rsh_agent"]);
}

#[test]
fn a_misspelt_variable_of_hydra() {
    let case = Case::new();
    case.write("hosts", "localhost:2\n");
    let launch = |name| format!("export {name}=hosts\nmpiexec.mpich true");
    case.fails(&launch("HYDRA_HOSTFILE"), KIND, &["write HYDRA_HOST_FILE", "job.sh:1"]);
    case.passes(&launch("HYDRA_HOST_FILE"));
}

/// A strace log shows no look-ups, so there the list of well-known names decides alone.
#[test]
fn no_real_mca_parameter_looks_misspelt() {
    let case = Case::new();
    let listing =
        case.isolated(User::Ordinary, "ompi_info").args(["--all", "--parsable"]).run().expect_success();
    let names = listing.stdout.lines().filter_map(|line| line.split_once(":param:")?.1.split(':').next());
    let settings = launchers::ALL.iter().find(|it| it.name() == "Open MPI").unwrap().settings().unwrap();
    let (names, known) = (BTreeSet::from_iter(names), Vec::from_iter(settings.known()));
    assert!(names.len() > 300, "{listing}");
    let is_taken_for_slip = |name: &[u8]| !known.contains(&name) && settings.meant(name, &known).is_some();
    let wronged: Vec<_> = names.iter().filter(|name| is_taken_for_slip(name.as_bytes())).collect();
    assert!(wronged.is_empty(), "{wronged:?}");
}

#[test]
fn a_value_that_is_rejected() {
    let case = Case::new();
    let launch = |setting| format!("{setting}\nmpirun.openmpi -n 1 true");
    let words = ["`perhaps`", "OMPI_MCA_opal_cuda_support", "job.sh:1"];
    case.fails(&launch("export OMPI_MCA_opal_cuda_support=perhaps"), "value-rejected", &words);
    case.passes(&launch(""));
    // A program that prints its settings, and then fails of something else.
    case.traced(User::Root, "export RUN_MODE=fast\npython3 -c 'exit(\"RUN_MODE=fast\\ninvalid mesh\")'")
        .run();
    assert!(!case.explanation().to_string().contains("value-rejected"));
}

#[test]
fn transports_that_join_no_ranks() {
    let case = Case::new().with_open_mpi();
    let launch = |list| {
        format!("export OMPI_MCA_pml=ob1 OMPI_MCA_btl={list}\nmpirun.openmpi --oversubscribe -n 2 ./ho")
    };
    case.fails_as(User::Ordinary, &launch("self"), "value-rejected", &["OMPI_MCA_btl", "job.sh:1"]);
    case.passes(&launch("self,vader"));
}

#[test]
fn the_home_of_another_python() {
    let case = Case::new();
    let launch = |then| format!("export PYTHONHOME=$HOME\n{then}\nmpiexec.mpich -n 2 python3 -c pass");
    case.fails(&launch(""), "other-installation", &["job.sh:1", "unset PYTHONHOME"]);
    case.passes(&launch("unset PYTHONHOME"));
}

#[test]
fn a_host_without_a_count_of_slots() {
    let case = Case::new();
    case.fails("mpirun.openmpi -H localhost -n 2 true", "too-few-slots", &["-H localhost", "HOST:SLOTS"]);
    case.passes("mpirun.openmpi -H localhost:2 -n 2 true");
}
