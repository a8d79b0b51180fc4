//! Puts [our kernels](super::kernels) into PyTorch's dispatcher, and hands calls back to its own.
//!
//! The dispatcher passes a stack of 64-bit words. A stock kernel is a C++ function, so each
//! argument that is handed back is first given the layout of its C++ type.

use std::ffi::{CString, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::Relaxed};

use laneops::{Context, HostPool};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::kernels::KERNELS;
use super::native::{Handle, Kernel, Native, Tensor, fetch};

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

pub trait Argument {
    type Cpp;

    /// # Safety
    ///
    /// `word` is an owned value of this type, from the dispatcher.
    unsafe fn take(word: u64) -> Self;

    /// The result may point into `self`.
    fn to_cpp(&self) -> Self::Cpp;
}

macro_rules! numbers {
    ($($type:ty: $from:expr),+) => {$(
        impl Argument for $type {
            type Cpp = Self;

            unsafe fn take(word: u64) -> Self {
                $from(word)
            }

            fn to_cpp(&self) -> Self {
                *self
            }
        }
    )+};
}

numbers!(bool: |word| word as u8 != 0, i64: u64::cast_signed, f64: f64::from_bits);

impl Argument for Tensor {
    type Cpp = Handle;

    unsafe fn take(word: u64) -> Self {
        // SAFETY: the word is an owned handle.
        unsafe { Self::new(std::ptr::with_exposed_provenance_mut(word as usize)) }
    }

    fn to_cpp(&self) -> Handle {
        self.handle()
    }
}

/// `std::optional`.
#[repr(C)]
pub struct Optional<T>(T, bool);

impl<T: Argument + Copy + Default> Argument for Option<T> {
    type Cpp = Optional<T>;

    unsafe fn take(word: u64) -> Self {
        let boxed = std::ptr::with_exposed_provenance_mut::<u64>(word as usize);
        // SAFETY: the word is null, or owns another that holds the value.
        (!boxed.is_null())
            .then(|| unsafe { (T::take(*boxed), (Native::get().call.delete_optional)(boxed)).0 })
    }

    fn to_cpp(&self) -> Optional<T> {
        Optional(self.unwrap_or_default(), self.is_some())
    }
}

/// `c10::ArrayRef`.
#[repr(C)]
pub struct ArrayRef(*const c_void, usize);

pub type Ints = SmallVec<[i64; 4]>;

/// # Safety
///
/// `list` is an owned list of such values.
unsafe fn take_list<T: Argument>(list: u64) -> SmallVec<[T; 4]> {
    let call = &Native::get().call;
    // SAFETY: the caller vouches for the list, whose items are taken once.
    unsafe {
        let items = (0..fetch!(call.list_len, list).unwrap_or(0))
            .filter_map(|index| Some(T::take(fetch!(call.list_item, list, index)?)))
            .collect();
        (call.delete_list)(list);
        items
    }
}

impl Argument for Ints {
    type Cpp = ArrayRef;

    unsafe fn take(word: u64) -> Self {
        // SAFETY: the word is an owned list.
        unsafe { take_list(word) }
    }

    fn to_cpp(&self) -> ArrayRef {
        ArrayRef(self.as_ptr().cast(), self.len())
    }
}

/// `c10::IListRef`, whose tag is zero when it is an array.
#[repr(C)]
pub struct ListRef(ArrayRef, i32);

pub struct Tensors {
    tensors: SmallVec<[Tensor; 4]>,
    /// The array of `at::Tensor` that C++ borrows, and the reference to it.
    for_cpp: std::cell::OnceCell<(Vec<*mut c_void>, ListRef)>,
}

impl Tensors {
    pub fn iter(&self) -> impl Iterator<Item = &Tensor> {
        self.tensors.iter()
    }
}

impl Argument for Tensors {
    type Cpp = *const ListRef;

    unsafe fn take(word: u64) -> Self {
        // SAFETY: the word is an owned list.
        Self { tensors: unsafe { take_list(word) }, for_cpp: Default::default() }
    }

    fn to_cpp(&self) -> *const ListRef {
        let list = || {
            // SAFETY: the handles are valid.
            let array: Vec<_> = self.iter().map(|tensor| unsafe { *tensor.handle() }).collect();
            let list = ListRef(ArrayRef(array.as_ptr().cast(), array.len()), 0);
            (array, list)
        };
        &self.for_cpp.get_or_init(list).1
    }
}

/// C++ returns tensors through memory, as C does a struct of this size. It fills only as many as it
/// has.
#[repr(C)]
pub struct Returned([std::mem::MaybeUninit<*mut c_void>; 3]);

impl Returned {
    /// # Safety
    ///
    /// There is a tensor at `index`, which is taken once.
    unsafe fn tensor(&self, index: usize) -> Tensor {
        // SAFETY: a handle is an `at::Tensor` made by `new`, and this moves one there.
        unsafe {
            let handle = (Native::get().call.operator_new)(size_of::<*mut c_void>());
            handle.write(self.0[index].assume_init());
            Tensor::new(handle)
        }
    }
}

pub trait Outcome {
    type Cpp;

    /// # Safety
    ///
    /// A stock kernel has just returned this.
    unsafe fn adopt(returned: Self::Cpp) -> Self;

    /// # Safety
    ///
    /// The stack has room for the results. `first` is the first argument.
    unsafe fn put<A: Argument>(self, stack: *mut u64, first: A);
}

/// An operator that works in place returns its first argument, a tensor.
impl Outcome for () {
    type Cpp = Handle;

    unsafe fn adopt(_: Handle) {}

    unsafe fn put<A: Argument>(self, _: *mut u64, first: A) {
        // Its handle is still the first word, which the dispatcher now takes back.
        std::mem::forget(first);
    }
}

impl Outcome for Tensor {
    type Cpp = Returned;

    unsafe fn adopt(returned: Returned) -> Self {
        // SAFETY: the kernel returns a tensor.
        unsafe { returned.tensor(0) }
    }

    unsafe fn put<A: Argument>(self, stack: *mut u64, _: A) {
        // SAFETY: the caller vouches for the room.
        unsafe { *stack = std::mem::ManuallyDrop::new(self).handle().expose_provenance() as u64 };
    }
}

impl Outcome for [Tensor; 2] {
    type Cpp = Returned;

    unsafe fn adopt(returned: Returned) -> Self {
        // GNU's `std::tuple` holds its members last first.
        let order = if cfg!(target_env = "gnu") { [1, 0] } else { [0, 1] };
        // SAFETY: the kernel returns two tensors.
        order.map(|index| unsafe { returned.tensor(index) })
    }

    unsafe fn put<A: Argument>(self, stack: *mut u64, _: A) {
        // SAFETY: the caller vouches for the room.
        self.into_iter()
            .enumerate()
            .for_each(|(index, tensor)| unsafe { tensor.put(stack.add(index), false) });
    }
}

/// PyTorch's threads. A pool of our own would compete with them, since they spin between operators.
pub struct TorchPool;

impl HostPool for TorchPool {
    fn num_threads(&self) -> usize {
        Native::get().num_threads()
    }

    fn run(&self, threads: usize, task: &(dyn Fn() + Sync)) {
        type Task = (unsafe extern "C" fn(*const c_void), *const c_void);
        unsafe extern "C" fn run_task(_: i64, _: i64, task: *mut c_void) {
            // SAFETY: the pair below outlives the loop.
            unsafe { (*task.cast::<Task>()).0((*task.cast::<Task>()).1) }
        }
        laneops_c::with_foreign_threads(task, |function, argument| {
            let mut task: Task = (function, argument);
            // SAFETY: the loop returns when every call has.
            unsafe {
                (Native::get().call.parallel_for)(
                    0,
                    threads as i64,
                    1,
                    run_task,
                    (&raw mut task).cast(),
                )
            };
        });
    }
}

/// Registers the kernels, for calls of `fewest_elements` or more. `None` removes them.
#[pyfunction]
pub fn _set_drop_in(py: Python<'_>, fewest_elements: Option<usize>) -> PyResult<()> {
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
