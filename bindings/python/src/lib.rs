//! The extension module behind the Python package `laneops`.

mod arguments;
mod call;
mod failure;
mod functions;
mod generator;
mod inspect;
mod results;
mod settings;
mod tensor;
mod torch;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// The Python side of the binding, for what is rare or easier said there.
fn helpers(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static HELPERS: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(HELPERS.get_or_try_init(py, || py.import("laneops._libraries").map(Bound::unbind))?.bind(py))
}

#[pymodule(gil_used = true)]
mod _laneops {
    #[pymodule_export]
    use super::generator::Generator;
    #[pymodule_export]
    use super::inspect::{Explanation, explain};
    #[pymodule_export]
    use super::settings::{
        backend, backends, load_profile, num_threads, set_allocation_limit, set_backend,
        set_num_threads,
    };
    use super::*;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // A bad LANEOPS_BACKEND or LANEOPS_PROFILE fails the import, not the first request.
        failure::named("import laneops", settings::start)?;
        functions::add_operators(module)?;
        // These serve the package's own modules, and so stay out of `__all__`.
        for private in [
            wrap_pyfunction!(functions::_operators, module)?,
            wrap_pyfunction!(inspect::_perf, module)?,
            wrap_pyfunction!(inspect::_probe, module)?,
            wrap_pyfunction!(inspect::_recorded, module)?,
            wrap_pyfunction!(inspect::_set_recording, module)?,
            wrap_pyfunction!(settings::_profile, module)?,
            wrap_pyfunction!(torch::drop_in::_set_drop_in, module)?,
            wrap_pyfunction!(torch::drop_in::_drop_in_counts, module)?,
            wrap_pyfunction!(torch::masked_fill::_masked_fill_, module)?,
        ] {
            module.setattr(
                private.getattr("__name__")?.cast_into::<pyo3::types::PyString>()?,
                private,
            )?;
        }
        module.setattr("__version__", env!("CARGO_PKG_VERSION"))
    }
}
