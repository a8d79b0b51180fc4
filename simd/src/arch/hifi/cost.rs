//! Counts instructions by the VLIW slots that can issue them.

/// A group of instructions that compete for the same slots.
#[derive(Clone, Copy, Debug)]
pub(super) enum Class {
    /// Aligned loads, and moves from the core's registers.
    Load,
    AlignedStore,
    StreamLoad,
    /// Streamed stores, priming, flushing, compares, conversions and moves to the core.
    SlotZero,
    /// Selects, bitwise logic, shifts and conditional moves.
    Logic,
    Add,
    UnsignedMultiply,
    FloatMultiply,
    /// The scalar core, one for each operation however long it takes.
    Core,
}

const CLASSES: usize = Class::Core as usize + 1;

/// Bit `n` is set if slot `n` can issue the class. The core's slots are inferred.
const SLOTS: [u32; CLASSES] =
    [0b0011, 0b0001, 0b0001, 0b0001, 0b1001, 0b1101, 0b0100, 0b1100, 0b0011];

/// The instructions that the HiFi model issued. Loop control and set-up of constants are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Issued([u64; CLASSES]);

impl Issued {
    pub(super) fn record(&mut self, class: Class, instructions: u64) {
        self.0[class as usize] += instructions;
    }

    /// Adds the instructions of `other`.
    pub fn add(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, more)| *sum += more);
    }

    /// All instructions.
    pub fn instructions(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The instructions that ran on the scalar core.
    pub fn scalar_instructions(&self) -> u64 {
        self.0[Class::Core as usize]
    }

    /// The cycles that the busiest set of slots needs, ignoring latency and memory stalls.
    pub fn min_cycles(&self) -> u64 {
        // A streamed load may use slot 1, but only beside an aligned store.
        let mut counts = self.0;
        let paired = counts[Class::StreamLoad as usize].min(counts[Class::AlignedStore as usize]);
        counts[Class::StreamLoad as usize] -= paired;
        counts[Class::Load as usize] += paired;
        let cycles = |set: u32| {
            let confined = counts.iter().zip(SLOTS).filter(|(_, slots)| slots & !set == 0);
            confined.map(|(count, _)| count).sum::<u64>().div_ceil(set.count_ones().into())
        };
        (1..0b1_0000).map(cycles).fold(0, u64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::{Class::*, *};

    fn cycles(classes: &[Class]) -> u64 {
        let mut issued = Issued::default();
        classes.iter().for_each(|&class| issued.record(class, 300));
        issued.min_cycles()
    }

    #[test]
    fn bounds_follow_the_slot_table() {
        assert_eq!(cycles(&[AlignedStore]), 300, "a fill");
        assert_eq!(cycles(&[Load, AlignedStore]), 300, "an aligned copy");
        assert_eq!(cycles(&[StreamLoad, AlignedStore]), 300, "a copy from a stream");
        assert_eq!(cycles(&[StreamLoad, SlotZero]), 600, "a copy between streams");
        assert_eq!(cycles(&[Load, Logic]), 200, "an aligned OR-scan");
    }
}
