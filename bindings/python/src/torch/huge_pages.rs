//! Asks for huge pages under all of PyTorch's large tensors, as NumPy does under its arrays.
//!
//! glibc gives large blocks back to the system, so a request often faults its activations in anew,
//! 4 KiB at a time. That can take a third of the request. PyTorch's own allocator still makes and
//! frees every block: ours is a copy of it that gives the advice after each allocation.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use libloading::Library;

use super::native::symbols;

/// A `c10::Allocator`. The default one has no fields, so it is only the address of its virtual
/// functions.
#[repr(C)]
pub struct Allocator(*const usize);

/// `c10::DataPtr`.
#[repr(C)]
struct Block {
    data: *mut u8,
    owner_and_device: MaybeUninit<[usize; 3]>,
}

type Allocate = unsafe extern "C-unwind" fn(*const Allocator, usize) -> Block;

/// Places in the allocator's virtual table, which starts with an offset and a type.
const FIRST_FUNCTION: usize = 2;
const ALLOCATE: usize = 4;
const IS_SIMPLE: usize = 5;

symbols!(Functions {
    current = "_ZN3c1015GetCPUAllocatorEv"() -> *const Allocator;
    default = "_ZN3c1022GetDefaultCPUAllocatorEv"() -> *const Allocator;
    set = "_ZN3c1015SetCPUAllocatorEPNS_9AllocatorEh"(*const Allocator, u8);
    is_simple = "_ZNK3c109Allocator18is_simple_data_ptrERKNS_7DataPtrE"();
});

pub struct HugePages {
    call: Functions,
    stock_allocate: Allocate,
    /// A tensor keeps the address of its allocator, so this one lives for ever.
    advising: Allocator,
}

// SAFETY: the allocator points to a table that is never written or freed.
unsafe impl Send for HugePages {}
// SAFETY: as above.
unsafe impl Sync for HugePages {}

static HUGE_PAGES: OnceLock<Result<HugePages, String>> = OnceLock::new();

/// Makes our allocator, and installs nothing yet. The error says what this PyTorch lacks.
pub fn load(library: &Library) -> Result<&'static HugePages, &'static str> {
    let copy_default = || {
        let call = Functions::find(library)?;
        // SAFETY: the default allocator lives for ever, and points into its virtual table.
        let table = unsafe { symbol_words((*(call.default)()).0.sub(FIRST_FUNCTION)) };
        // A function that has a name shows that the others are still in their places.
        if table.get(IS_SIMPLE) != Some(&(call.is_simple as usize)) {
            return Err("the allocator that huge_pages=True needs".into());
        }
        let table = table.to_vec().leak();
        let stock = std::mem::replace(&mut table[ALLOCATE], allocate as Allocate as usize);
        // SAFETY: this place holds `allocate`.
        let stock_allocate = unsafe { std::mem::transmute::<usize, Allocate>(stock) };
        let advising = Allocator(table.as_ptr().wrapping_add(FIRST_FUNCTION));
        Ok(HugePages { call, stock_allocate, advising })
    };
    HUGE_PAGES.get_or_init(copy_default).as_ref().map_err(String::as_str)
}

/// Installs our allocator, or with `None` puts the default one back. An allocator that the program
/// has installed itself is left in place.
pub fn switch(wanted: Option<&'static HugePages>) {
    let Some(Ok(HugePages { call, advising, .. })) = HUGE_PAGES.get() else { return };
    // SAFETY: both allocators live for ever, and each can free the other's blocks.
    unsafe {
        let default = (call.default)();
        if [default, advising].contains(&(call.current)()) {
            (call.set)(wanted.map_or(default, |ours| &ours.advising), 0);
        }
    }
}

unsafe extern "C-unwind" fn allocate(allocator: *const Allocator, len: usize) -> Block {
    let Some(Ok(huge_pages)) = HUGE_PAGES.get() else { unreachable!("it is installed from there") };
    // SAFETY: this allocator is a copy of the one that the function belongs to.
    let block = unsafe { (huge_pages.stock_allocate)(allocator, len) };
    laneops::advise_huge_pages(block.data, len);
    block
}

/// The words of the exported symbol that begins at `start`. There are none if no symbol does.
///
/// # Safety
///
/// `start` is aligned, and points to constant data of a library that is never closed.
unsafe fn symbol_words(start: *const usize) -> &'static [usize] {
    let belongs = |index: &usize| {
        let mut symbol = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` takes any address, and fills in its result when it succeeds.
        unsafe {
            libc::dladdr(start.wrapping_add(*index).cast(), symbol.as_mut_ptr()) != 0
                && symbol.assume_init().dli_saddr == start.cast::<c_void>().cast_mut()
        }
    };
    // SAFETY: the loader says that all of these words are the symbol's.
    unsafe { std::slice::from_raw_parts(start, (0..).take_while(belongs).count()) }
}
