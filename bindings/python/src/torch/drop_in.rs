//! Puts [our kernels](super::kernels) into PyTorch's dispatcher, and hands calls back to its own.

use std::ffi::{CString, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::Relaxed};

use laneops::Context;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use super::kernels::KERNELS;
use super::native::{Kernel, Native, fetch};

/// The release whose words these are, as PyTorch writes it: 2.14.
const STACK_VERSION: u64 = 2 << 56 | 14 << 48;

pub static FEWEST_ELEMENTS: AtomicUsize = AtomicUsize::new(0);

/// What a kernel serves a call with.
pub struct Call<'a> {
    pub context: &'a Context,
    /// Smaller calls are handed back. With zero, so are none for being no faster.
    pub fewest_elements: usize,
}

/// One operator that is replaced.
pub struct Replacement {
    pub name: &'static str,
    pub stock_name: &'static str,
    pub kernel: Kernel,
    pub state: &'static State,
}

pub struct State {
    pub stock: OnceLock<unsafe extern "C-unwind" fn()>,
    /// The calls that were served, and those that were handed back.
    pub counts: [AtomicU64; 2],
}

macro_rules! kernels {
    (
        $(
            $name:literal = $stock:literal ($($argument:ident: $type:ty),+) -> $result:ident,
            |$call:ident| $serve:expr;
        )+
    ) => {
        pub static KERNELS: &[super::drop_in::Replacement] = &[$({
            use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
            use super::drop_in::*;
            use super::stack::*;

            static STATE: State = State {
                stock: std::sync::OnceLock::new(),
                counts: [const { AtomicU64::new(0) }; 2],
            };

            unsafe extern "C-unwind" fn kernel(stack: *mut u64, _: u64, _: u64) {
                let mut words = (0..).map(|index| stack.wrapping_add(index));
                $(
                    // SAFETY: the stack holds an owned value for each parameter of the operator's
                    // schema.
                    let $argument = unsafe {
                        <$type as Argument>::take(*words.next().unwrap_unchecked())
                    };
                )+
                let settings = crate::settings::current();
                let $call = &Call {
                    context: &settings.in_torch,
                    fewest_elements: FEWEST_ELEMENTS.load(Relaxed),
                };
                // A panic must not unwind into PyTorch, whose kernel can still make the result.
                let served = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    (!flushes_subnormals()).then(|| $serve)?
                }))
                .ok()
                .flatten();
                STATE.counts[usize::from(served.is_none())].fetch_add(1, Relaxed);
                // SAFETY: the stock kernel's name spells out these types, and the stack has room
                // for the results.
                unsafe {
                    type Stock = unsafe extern "C-unwind" fn(
                        $(<$type as Argument>::Cpp),+
                    ) -> <kernels!(@$result) as Outcome>::Cpp;
                    let stock = std::mem::transmute::<unsafe extern "C-unwind" fn(), Stock>(
                        *STATE.stock.get().unwrap_unchecked(),
                    );
                    let result: kernels!(@$result) = served.unwrap_or_else(
                        || Outcome::adopt(stock($($argument.to_cpp()),+))
                    );
                    result.put(stack, ($($argument,)+).0);
                }
            }

            Replacement { name: $name, stock_name: $stock, kernel, state: &STATE }
        }),+];
    };
    (@Same) => { () };
    (@Tensor) => { Tensor };
    (@Pair) => { [Tensor; 2] };
}
pub(super) use kernels;

/// PyTorch's kernels then take subnormals for zero, which ours never do.
pub fn flushes_subnormals() -> bool {
    std::hint::black_box(f32::from_bits(1)) == std::hint::black_box(0.0)
}

/// Registers the kernels, for calls of `fewest_elements` or more. `None` removes them.
///
/// With `huge_pages`, PyTorch also asks for those under its large tensors.
#[pyfunction]
pub fn _set_drop_in(
    py: Python<'_>,
    fewest_elements: Option<usize>,
    huge_pages: bool,
) -> PyResult<()> {
    /// It changes only under the GIL.
    static REGISTRATION: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    let torch = py.import("torch")?;
    let version = torch.getattr("__version__")?;
    let unfit = |cause: &str| {
        PyRuntimeError::new_err(format!(
            "laneops.torch does not fit PyTorch {version}, which lacks {cause}"
        ))
    };
    let Native { call, library, .. } = Native::load(&torch)?.map_err(unfit)?;
    #[cfg(target_os = "linux")]
    let allocator =
        huge_pages.then(|| super::huge_pages::load(library)).transpose().map_err(unfit)?;
    FEWEST_ELEMENTS.store(fewest_elements.unwrap_or(usize::MAX), Relaxed);
    match (fewest_elements, REGISTRATION.load(Relaxed).is_null()) {
        (None, false) => {
            // SAFETY: the registration is ours, and is deleted once.
            _ = unsafe { (call.delete_library)(REGISTRATION.swap(std::ptr::null_mut(), Relaxed)) }
        }
        (Some(_), true) => {
            for Replacement { stock_name, state, .. } in KERNELS {
                // SAFETY: the address is given its true type before it is called.
                _ = state.stock.set(
                    *unsafe { library.get(stock_name.as_bytes()) }
                        .map_err(|_| unfit(stock_name))?,
                );
            }
            // SAFETY: the names are C strings, and the file's name lives for ever.
            let registration = unsafe {
                fetch!(call.new_library, c"aten".as_ptr(), c"CPU".as_ptr(), c"laneops".as_ptr(), 0)
            }
            .ok_or_else(|| unfit("a library for aten"))?;
            for &Replacement { name, kernel, .. } in KERNELS {
                // SAFETY: the kernel takes the stack of this operator. A failed registration is
                // ours to delete.
                unsafe {
                    if (call.add_kernel)(
                        registration,
                        CString::new(name)?.as_ptr(),
                        kernel,
                        STACK_VERSION,
                    ) != 0
                    {
                        (call.delete_library)(registration);
                        return Err(unfit(name));
                    }
                }
            }
            REGISTRATION.store(registration, Relaxed);
        }
        _ => {}
    }
    #[cfg(target_os = "linux")]
    super::huge_pages::switch(allocator);
    Ok(())
}

/// Each operator, with the calls that were served and handed back.
#[pyfunction]
pub fn _drop_in_counts(reset: bool) -> Vec<(&'static str, [u64; 2])> {
    let read = |count: &AtomicU64| if reset { count.swap(0, Relaxed) } else { count.load(Relaxed) };
    let counts = KERNELS.iter().map(|kernel| (kernel.name, &kernel.state.counts));
    let counts = counts.chain([("masked_fill_.Scalar", &super::masked_fill::COUNTS)]);
    counts.map(|(name, counts)| (name, counts.each_ref().map(read))).collect()
}
