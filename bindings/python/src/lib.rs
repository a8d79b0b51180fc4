//! The extension module behind the Python package `laneops`.

mod arguments;
mod call;
mod failure;
mod generator;
mod makers;
mod operators;
mod settings;
mod tensor;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _laneops {
    #[pymodule_export]
    use super::generator::Generator;
    #[pymodule_export]
    use super::makers::{full, rand, randint, randn};
    #[pymodule_export]
    use super::operators::{
        all, all_finite, any, depth_to_space, permute_copy, pixel_shuffle, pixel_unshuffle,
        repeat_indices, repeat_interleave, space_to_depth,
    };
    #[pymodule_export]
    use super::settings::{
        backend, backends, load_profile, num_threads, set_allocation_limit, set_backend,
        set_num_threads,
    };
    use super::*;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // A bad LANEOPS_BACKEND or LANEOPS_PROFILE fails the import, not the first request.
        failure::named("import laneops", settings::context)?;
        module.setattr("__version__", env!("CARGO_PKG_VERSION"))
    }
}
