//! A panic must not reach a C caller, whose process it would abort.

use std::sync::Arc;

use laneops::{Context, HostPool};
use laneops_c::laneops_context_num_threads;

struct BrokenPool;

impl HostPool for BrokenPool {
    fn num_threads(&self) -> usize {
        panic!("this pool cannot count its threads")
    }

    fn run(&self, _: usize, _: &(dyn Fn() + Sync)) {
        unreachable!("nothing is run")
    }
}

#[test]
fn a_pool_that_panics_has_one_thread() {
    let context = Context::default().with_host_pool(Arc::new(BrokenPool));
    assert_eq!(laneops_context_num_threads(Some(&context)), 1);
}
