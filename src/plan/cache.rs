//! Keeps plans, since a server sees the same few shapes all day.
//!
//! A cache is a static table, so using it allocates nothing, and its pages cost nothing until they
//! are touched. It never blocks: a thread that finds a slot taken plans for itself. So a slot that
//! was locked at a fork does no harm in the child.

use std::sync::RwLock;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use arrayvec::ArrayVec;
use laneops_simd::{Capabilities, MAX_AXES};

/// A key may go into any of this many adjacent slots.
const WAYS: usize = 4;
const SLOTS: usize = 64 * WAYS;

/// The most words that describe a loop.
const LOOP_WORDS: usize = 5;

/// A plan that is made in place, since some are too large to move cheaply.
pub(crate) trait Cached {
    /// A plan to overwrite. It is all zero bytes, or the cache would take up room in the binary.
    const BLANK: Self;
}

/// Everything that a plan depends on.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub loops: &'a [usize],
    pub capabilities: Capabilities,
    /// Whatever else there is, such as the sizes of elements.
    pub settings: [u8; 8],
}

struct Slot<P> {
    loops: ArrayVec<usize, { LOOP_WORDS * MAX_AXES }>,
    capabilities: Capabilities,
    settings: [u8; 8],
    plan: P,
}

pub(crate) struct Cache<P> {
    /// A hash of each slot's key, or zero if it is empty. It saves locking the wrong slots.
    tags: [AtomicU32; SLOTS],
    slots: [RwLock<Slot<P>>; SLOTS],
    misses: AtomicUsize,
}

impl<P: Cached> Cache<P> {
    pub(crate) const fn new() -> Self {
        Self {
            tags: [const { AtomicU32::new(0) }; _],
            slots: [const {
                RwLock::new(Slot {
                    loops: ArrayVec::new_const(),
                    capabilities: Capabilities::NONE,
                    settings: [0; _],
                    plan: P::BLANK,
                })
            }; _],
            misses: AtomicUsize::new(0),
        }
    }

    /// Hands `run` the plan for `key`, which `make` fills in unless it was kept.
    #[inline(always)]
    pub(crate) fn with(&self, key: Key<'_>, make: impl Fn(&mut P), mut run: impl FnMut(&P)) {
        let seed =
            u64::from_le_bytes(key.settings) ^ u64::from(key.capabilities.vector_bytes) << 56;
        let mixed = key
            .loops
            .iter()
            .fold(seed, |hash, &word| hash.rotate_left(7).wrapping_add(word as u64));
        let hash = (mixed ^ mixed >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (first, tag) = ((hash >> 56) as usize % (SLOTS / WAYS) * WAYS, (hash >> 24) as u32 | 1);
        for index in first..first + WAYS {
            if self.tags[index].load(Relaxed) == tag
                && let Ok(slot) = self.slots[index].try_read()
                && (slot.settings, slot.capabilities) == (key.settings, key.capabilities)
                && *slot.loops == *key.loops
            {
                return run(&slot.plan);
            }
        }
        self.miss(key, first, tag, &make, &mut run);
    }

    #[cold]
    #[inline(never)]
    fn miss(
        &self,
        key: Key<'_>,
        first: usize,
        tag: u32,
        make: &dyn Fn(&mut P),
        run: &mut dyn FnMut(&P),
    ) {
        let empty = (first..first + WAYS).find(|&index| self.tags[index].load(Relaxed) == 0);
        let index = empty.unwrap_or_else(|| first + self.misses.fetch_add(1, Relaxed) % WAYS);
        let Ok(mut slot) = self.slots[index].try_write() else {
            let mut plan = P::BLANK;
            make(&mut plan);
            return run(&plan);
        };
        make(&mut slot.plan);
        slot.loops = key.loops.iter().copied().collect();
        (slot.capabilities, slot.settings) = (key.capabilities, key.settings);
        self.tags[index].store(tag, Relaxed);
        run(&slot.plan);
    }
}
