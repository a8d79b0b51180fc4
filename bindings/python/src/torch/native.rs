//! Functions of the PyTorch that is loaded, found by name, so that none is needed at build time.
//!
//! Most are its stable C interface. The few that are not have C++ names, which spell out their
//! parameters: a release that changes those no longer has the name.

use std::ffi::{c_char, c_void};
use std::path::PathBuf;
use std::ptr::null_mut;
use std::slice::from_raw_parts;
use std::sync::OnceLock;

use laneops::{DType, TensorView, TensorViewMut};
use libloading::Library;
use pyo3::ffi;
use pyo3::prelude::*;

/// The address of an `at::Tensor`, which is itself one pointer.
pub type Handle = *mut *mut c_void;

/// A function for the dispatcher. Its stack holds the arguments, and then gets the results.
pub type Kernel = unsafe extern "C-unwind" fn(*mut u64, u64, u64);

/// Declares a struct of functions from PyTorch's library. A C++ exception may pass through any.
macro_rules! symbols {
    (
        $name:ident { $($field:ident = $symbol:literal ($($parameter:ty),*) $(-> $result:ty)?;)+ }
    ) => {
        pub struct $name {
            $(pub $field: unsafe extern "C-unwind" fn($($parameter),*) $(-> $result)?,)+
        }

        impl $name {
            /// Fails with the name that is missing.
            pub fn find(library: &libloading::Library) -> Result<Self, String> {
                Ok(
                    // SAFETY: each type is the one that PyTorch declares, and the library is never
                    // closed.
                    unsafe {
                        Self { $($field: *library.get($symbol.as_bytes()).map_err(|_| $symbol)?,)+ }
                    }
                )
            }
        }
    };
}
pub(super) use symbols;

symbols!(Functions {
    from_python = "torch_tensor_from_pyobject"(*mut ffi::PyObject, *mut Handle) -> i32;
    to_python = "torch_tensor_to_pyobject"(Handle, *mut c_void, *mut *mut ffi::PyObject) -> i32;
    delete = "aoti_torch_delete_tensor_object"(Handle) -> i32;
    empty = "aoti_torch_empty_strided"(
        i64, *const usize, *const isize, i32, i32, i32, *mut Handle
    ) -> i32;
    data = "aoti_torch_get_data_ptr"(Handle, *mut *mut u8) -> i32;
    const_data = "torch_get_const_data_ptr"(Handle, *mut *mut u8) -> i32;
    rank = "aoti_torch_get_dim"(Handle, *mut i64) -> i32;
    numel = "aoti_torch_get_numel"(Handle, *mut i64) -> i32;
    is_contiguous = "aoti_torch_is_contiguous"(Handle, *mut bool) -> i32;
    sizes = "aoti_torch_get_sizes"(Handle, *mut *const i64) -> i32;
    strides = "aoti_torch_get_strides"(Handle, *mut *const i64) -> i32;
    dtype = "aoti_torch_get_dtype"(Handle, *mut i32) -> i32;
    storage_offset = "aoti_torch_get_storage_offset"(Handle, *mut i64) -> i32;
    storage_bytes = "aoti_torch_get_storage_size"(Handle, *mut i64) -> i32;
    grad_is_enabled = "aoti_torch_grad_mode_is_enabled"() -> bool;
    num_threads = "torch_get_num_threads"(*mut u32) -> i32;
    parallel_for = "torch_parallel_for"(
        i64, i64, i64, unsafe extern "C" fn(i64, i64, *mut c_void), *mut c_void
    ) -> i32;
    new_library = "aoti_torch_library_init_impl"(
        *const c_char, *const c_char, *const c_char, u32, *mut *mut c_void
    ) -> i32;
    add_kernel = "torch_library_impl"(*mut c_void, *const c_char, Kernel, u64) -> i32;
    delete_library = "aoti_torch_delete_library_object"(*mut c_void) -> i32;
    list_len = "torch_list_size"(u64, *mut usize) -> i32;
    list_item = "torch_list_get_item"(u64, usize, *mut u64) -> i32;
    delete_list = "torch_delete_list"(u64) -> i32;
    delete_optional = "torch_delete_stable_ivalue"(*mut u64) -> i32;
    operator_new = "_Znwm"(usize) -> Handle;
    is_negated = "_ZN2at6native6is_negERKNS_6TensorE"(Handle) -> bool;
    is_zero = "_ZN2at6native14_is_zerotensorERKNS_6TensorE"(Handle) -> bool;
    requires_grad = "_ZNK3c1010TensorImpl13requires_gradEv"(*mut c_void) -> bool;
    bump_version = "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE"(Handle);
    tracing_state = "_ZN5torch3jit6tracer15getTracingStateEv"() -> *const *const c_void;
    dispatch_modes = "_ZN3c104impl20TorchDispatchModeTLS9stack_lenEv"() -> i64;
    has_function_mode = "_ZN2at4impl27torch_function_mode_enabledEv"() -> bool;
    cpu = "aoti_torch_device_type_cpu"() -> i32;
});

pub struct Native {
    pub library: Library,
    pub call: Functions,
    /// The dtypes, by PyTorch's numbers for them.
    dtypes: Vec<Option<DType>>,
}

static NATIVE: OnceLock<Result<Native, String>> = OnceLock::new();

/// Calls a function that returns a status, and gives its result through a last pointer.
macro_rules! fetch {
    ($function:expr $(, $argument:expr)*) => {{
        let mut result = std::mem::MaybeUninit::uninit();
        (($function)($($argument,)* result.as_mut_ptr()) == 0).then(|| result.assume_init())
    }};
}
pub(super) use fetch;

impl Native {
    /// The inner error says what this PyTorch lacks.
    pub fn load(torch: &Bound<'_, PyModule>) -> PyResult<Result<&'static Self, &'static str>> {
        let package: PathBuf = torch.getattr("__file__")?.extract()?;
        let open = || {
            // SAFETY: PyTorch has already loaded this library, so none of its code runs now.
            let library = unsafe {
                Library::new(
                    package.with_file_name("lib").join(libloading::library_filename("torch_cpu")),
                )
            };
            let library = library.map_err(|_| "the library torch_cpu")?;
            let number = |&dtype: &DType| {
                let name = format!("aoti_torch_dtype_{}", dtype.long_name());
                // SAFETY: each function of this family takes nothing, and returns the number.
                unsafe {
                    library
                        .get::<unsafe extern "C" fn() -> i32>(name.as_bytes())
                        .map(|number| (dtype, number() as usize))
                        .map_err(|_| name)
                }
            };
            let mut dtypes = Vec::new();
            for numbered in DType::ALL.iter().chain(DType::FLOAT8).map(number) {
                let (dtype, number) = numbered?;
                dtypes.resize(dtypes.len().max(number + 1), None);
                dtypes[number] = Some(dtype);
            }
            Ok(Self { call: Functions::find(&library)?, dtypes, library })
        };
        Ok(NATIVE.get_or_init(open).as_ref().map_err(String::as_str))
    }

    /// For code that only runs once it has been loaded.
    #[inline]
    pub fn get() -> &'static Self {
        NATIVE.get().and_then(|native| native.as_ref().ok()).expect("PyTorch is loaded")
    }

    pub fn num_threads(&self) -> usize {
        // SAFETY: it only writes its result.
        unsafe { fetch!(self.call.num_threads) }.unwrap_or(1) as usize
    }

    /// Whether nothing is recording this thread's operators.
    #[inline]
    pub fn is_eager(&self) -> bool {
        let call = &self.call;
        // SAFETY: they read this thread's state. The tracer's is a shared pointer, which starts
        // with its target.
        unsafe {
            (*(call.tracing_state)()).is_null()
                && (call.dispatch_modes)() == 0
                && !(call.has_function_mode)()
        }
    }

    /// Whether autograd would have to track a use of `tensor`.
    #[inline]
    pub fn tracks(&self, tensor: &Tensor) -> bool {
        // SAFETY: the handle is valid.
        unsafe { (self.call.requires_grad)(*tensor.0) && (self.call.grad_is_enabled)() }
    }

    /// Tells autograd that `tensor`, which is not from inference mode, has been written.
    #[inline]
    pub fn raise_version(&self, tensor: &Tensor) {
        // SAFETY: the handle is valid.
        unsafe { (self.call.bump_version)(tensor.0) }
    }

    /// An uninitialised tensor whose strides leave no gaps, and its memory.
    pub fn empty(
        &self,
        dtype: DType,
        sizes: &[usize],
        strides: &[isize],
    ) -> Option<(Tensor, *mut u8)> {
        assert_eq!(sizes.len(), strides.len());
        let (call, number) =
            (&self.call, self.dtypes.iter().position(|&known| known == Some(dtype))? as i32);
        // SAFETY: both lists have an entry for each dim, and PyTorch runs on 64-bit machines only.
        let tensor = Tensor(unsafe {
            fetch!(
                call.empty,
                sizes.len() as i64,
                sizes.as_ptr(),
                strides.as_ptr(),
                number,
                (call.cpu)(),
                0
            )
        }?);
        // SAFETY: the handle is valid.
        let data = unsafe { fetch!(call.data, tensor.0) }?;
        laneops::advise_huge_pages(data, sizes.iter().product::<usize>() * dtype.size());
        Some((tensor, data))
    }
}

/// An owned, valid handle.
pub struct Tensor(Handle);

impl Drop for Tensor {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        unsafe { (Native::get().call.delete)(self.0) };
    }
}

impl Tensor {
    /// # Safety
    ///
    /// The handle is valid, and nothing else will delete it.
    pub unsafe fn new(handle: Handle) -> Self {
        Self(handle)
    }

    pub fn handle(&self) -> Handle {
        self.0
    }

    pub fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: the GIL is held, and the result is a new reference.
        unsafe {
            Bound::from_owned_ptr_or_err(
                py,
                fetch!(Native::get().call.to_python, self.0, null_mut()).unwrap_or(null_mut()),
            )
        }
    }

    pub fn numel(&self) -> usize {
        // SAFETY: the handle is valid.
        unsafe { fetch!(Native::get().call.numel, self.0) }.unwrap_or(0) as usize
    }

    #[inline]
    pub fn dtype(&self) -> Option<DType> {
        let Native { call, dtypes, .. } = Native::get();
        // SAFETY: the handle is valid.
        *dtypes.get(unsafe { fetch!(call.dtype, self.0) }? as usize)?
    }

    pub fn is_contiguous(&self) -> bool {
        // SAFETY: the handle is valid.
        unsafe { fetch!(Native::get().call.is_contiguous, self.0) }.unwrap_or(false)
    }

    /// The elements in each index of the dims before `dim`, if there is such a dim.
    pub fn elements_from(&self, dim: i64) -> Option<usize> {
        let call = &Native::get().call;
        // SAFETY: the handle is valid, and its sizes have an entry for each dim.
        unsafe {
            let (rank, sizes) = (fetch!(call.rank, self.0)?, fetch!(call.sizes, self.0)?);
            let first = Some(if dim < 0 { dim + rank } else { dim })
                .filter(|dim| (0..rank).contains(dim))?;
            Some(
                (first..rank)
                    .map(|dim| *sizes.add(dim as usize) as usize)
                    .fold(1, usize::wrapping_mul),
            )
        }
    }

    /// Whether its elements are not what its memory holds.
    pub fn is_lazy(&self) -> bool {
        let call = &Native::get().call;
        // SAFETY: the handle is valid.
        unsafe { (call.is_negated)(self.0) || (call.is_zero)(self.0) }
    }

    /// The parts of a view, unless it would be empty. A storage may also be missing or have shrunk.
    ///
    /// # Safety
    ///
    /// It is a dense CPU tensor that is not [lazy](Self::is_lazy), and it outlives `'a`.
    #[inline(always)]
    unsafe fn parts<'a>(
        &self,
        written: bool,
    ) -> Option<(*mut u8, DType, &'a [usize], &'a [isize])> {
        let call = &Native::get().call;
        // SAFETY: the handle is valid, its lists have an entry for each dim, and PyTorch runs on
        // 64-bit machines only.
        unsafe {
            let (dtype, rank) = (self.dtype()?, fetch!(call.rank, self.0)? as usize);
            let (sizes, strides): (&[usize], &[isize]) = match rank {
                0 => (&[], &[]),
                _ => (
                    from_raw_parts(fetch!(call.sizes, self.0)?.cast(), rank),
                    from_raw_parts(fetch!(call.strides, self.0)?.cast(), rank),
                ),
            };
            let offset = fetch!(call.storage_offset, self.0)? as usize;
            let last = sizes.iter().zip(strides).try_fold(offset, |last, (&size, &stride)| {
                last.checked_add(size.checked_sub(1)?.checked_mul(stride as usize)?)
            })?;
            let stored = fetch!(call.storage_bytes, self.0)? as usize;
            (last < stored >> dtype.size().ilog2()).then_some(())?;
            let data = fetch!(if written { call.data } else { call.const_data }, self.0)?;
            (data.addr() != offset * dtype.size()).then_some((data, dtype, sizes, strides))
        }
    }

    /// # Safety
    ///
    /// As for [`parts`](Self::parts), and nothing writes it during `'a`.
    #[inline(always)]
    pub unsafe fn view<'a>(&self) -> Option<TensorView<'a>> {
        // SAFETY: the caller vouches for the tensor.
        unsafe { self.with_view(|view| view) }
    }

    /// Hands the view to `keep`, which spares moving it.
    ///
    /// # Safety
    ///
    /// As for [`view`](Self::view).
    #[inline(always)]
    pub unsafe fn with_view<'a, R>(&self, keep: impl FnOnce(TensorView<'a>) -> R) -> Option<R> {
        // SAFETY: the caller vouches for the tensor, whose elements lie within the storage.
        unsafe {
            let (data, dtype, sizes, strides) = self.parts(false)?;
            TensorView::with_raw_parts(data, dtype, sizes, Some(strides), keep).ok()
        }
    }

    /// # Safety
    ///
    /// As for [`parts`](Self::parts), and nothing else uses it during `'a`.
    #[inline(always)]
    pub unsafe fn view_mut<'a>(&self) -> Option<TensorViewMut<'a>> {
        // SAFETY: the caller vouches for the tensor, whose elements lie within the storage.
        unsafe {
            let (data, dtype, sizes, strides) = self.parts(true)?;
            TensorViewMut::from_raw_parts(data, dtype, sizes, Some(strides)).ok()
        }
    }
}
