//! The instructions. Each method is named after one, without its `AE_` or `XT_` prefix.
//!
//! The lowest address fills a register's most significant lane, and each lane is little-endian.
//! A slice stands for an address register: `_ip` instructions move it past what they touched.
//! Where the hardware would trap, the model panics.

use core::cell::Cell;

use super::cost::{Class, Issued};
use crate::{Out, Width};

/// The bytes in a register.
pub(super) const REGISTER: usize = 8;

/// An `AE_DR` register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Dr(pub u64);

/// How a load or store divides a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lanes {
    X16X4,
    /// Six bytes, three to each 32-bit lane. Streams only.
    X24X2,
    X32X2,
}

impl Lanes {
    /// The bytes of memory behind a lane, and the lanes in a register.
    const fn layout(self) -> (usize, usize) {
        match self {
            Self::X16X4 => (2, 4),
            Self::X24X2 => (3, 2),
            Self::X32X2 => (4, 2),
        }
    }

    /// The bytes that one access moves.
    pub(super) const fn bytes(self) -> usize {
        self.layout().0 * self.layout().1
    }

    /// The alignment that a stream needs.
    pub(super) const fn alignment(self) -> usize {
        match self {
            Self::X24X2 => 1,
            _ => self.layout().0,
        }
    }

    /// Where in a register each byte of memory goes.
    fn shifts(self) -> impl Iterator<Item = usize> {
        let (size, lanes) = self.layout();
        (0..size * lanes)
            .map(move |byte| (lanes - 1 - byte / size) * (64 / lanes) + byte % size * 8)
    }

    /// The register that loading `bytes` gives.
    pub(super) fn pack(self, bytes: &[u8]) -> Dr {
        Dr(self.shifts().zip(bytes).fold(0, |bits, (shift, &byte)| bits | u64::from(byte) << shift))
    }

    fn unpack(self, v: Dr, out: &mut Out) {
        self.shifts()
            .zip(out.chunks(1))
            .for_each(|(shift, byte)| byte.copy_from(&[(v.0 >> shift) as u8]));
    }
}

/// An `AE_VALIGN` register: the part of an aligned block that a stream has not yet passed on.
#[derive(Debug, Default)]
pub(super) struct Align {
    held: [u8; 2 * REGISTER],
    len: usize,
}

/// The patterns of `SEL16` that the kernels use; public code shows that the machine has them.
/// Digits pick lanes, highest first: 7 to 4 from the first operand, 3 to 0 from the second.
#[derive(Clone, Copy, Debug)]
pub(super) enum Select {
    P7362 = 0x7362,
    P5140 = 0x5140,
    P7531 = 0x7531,
    P6420 = 0x6420,
    /// `SEL32_HH`.
    P7632 = 0x7632,
    /// `SEL32_LH`.
    P5432 = 0x5432,
    /// `SEL32_LL`.
    P5410 = 0x5410,
}

/// One run of the model.
#[derive(Debug, Default)]
pub(super) struct Machine {
    issued: Cell<Issued>,
}

/// Bytes to read or to write, of which only the address matters.
pub(super) trait Located {
    fn address(&self) -> usize;
}

impl Located for [u8] {
    fn address(&self) -> usize {
        self.as_ptr().addr()
    }
}

impl Located for Out {
    fn address(&self) -> usize {
        self.as_ptr().addr()
    }
}

pub(super) fn is_aligned(bytes: &(impl Located + ?Sized), alignment: usize) -> bool {
    bytes.address().is_multiple_of(alignment)
}

fn trap_unless_aligned(bytes: &(impl Located + ?Sized), alignment: usize) {
    assert!(is_aligned(bytes, alignment), "HiFi trap: an access needs {alignment}-byte alignment");
}

/// The bytes between the start of `bytes`' aligned block and `bytes`.
fn phase(bytes: &(impl Located + ?Sized)) -> usize {
    bytes.address() % REGISTER
}

impl Dr {
    fn join(high: u32, low: u32) -> Self {
        Self(u64::from(high) << 32 | u64::from(low))
    }

    fn halves(self) -> [u32; 2] {
        [(self.0 >> 32) as u32, self.0 as u32]
    }

    fn zip32(self, other: Self, lane: impl Fn(u32, u32) -> u32) -> Self {
        let (a, b) = (self.halves(), other.halves());
        Self::join(lane(a[0], b[0]), lane(a[1], b[1]))
    }
}

impl Machine {
    pub(super) fn issued(&self) -> Issued {
        self.issued.get()
    }

    fn issue<R>(&self, class: Class, result: R) -> R {
        self.count(class, 1);
        result
    }

    fn count(&self, class: Class, instructions: u64) {
        let mut issued = self.issued.get();
        issued.record(class, instructions);
        self.issued.set(issued);
    }

    /// A `result` that took the scalar core this many operations.
    pub(super) fn core<R>(&self, operations: u64, result: R) -> R {
        self.count(Class::Core, operations);
        result
    }

    /// The core accesses up to 32 aligned bits at once, and anything else byte by byte.
    fn core_accesses(width: Width, bytes: &(impl Located + ?Sized)) -> u64 {
        let piece = if is_aligned(bytes, width.bytes().min(4)) { 4 } else { 1 };
        width.bytes().div_ceil(piece) as u64
    }

    pub(super) fn core_load(&self, width: Width, bytes: &[u8]) -> u64 {
        self.core(Self::core_accesses(width, bytes), width.read(bytes))
    }

    pub(super) fn core_store(&self, width: Width, element: u64, out: &mut Out) {
        self.count(Class::Core, Self::core_accesses(width, out));
        width.write(element, out);
    }

    /// `L16X4_IP` or `L32X2_IP`.
    pub(super) fn l_ip(&self, lanes: Lanes, from: &mut &[u8]) -> Dr {
        trap_unless_aligned(*from, REGISTER);
        let v = lanes.pack(&from[..REGISTER]);
        *from = &from[REGISTER..];
        self.issue(Class::Load, v)
    }

    /// `S16X4_IP` or `S32X2_IP`.
    pub(super) fn s_ip(&self, lanes: Lanes, v: Dr, to: &mut &mut Out) {
        trap_unless_aligned(*to, REGISTER);
        lanes.unpack(v, Out::take_front(to, REGISTER));
        self.count(Class::AlignedStore, 1);
    }

    /// Primes a load stream with what its first aligned block holds of `from`.
    pub(super) fn la64_pp(&self, from: &mut &[u8]) -> Align {
        let mut align = Align::default();
        align.cache(from, REGISTER - phase(*from));
        self.issue(Class::SlotZero, align)
    }

    /// `LA16X4_IP`, `LA24X2_IP` or `LA32X2_IP`.
    pub(super) fn la_ip(&self, lanes: Lanes, align: &mut Align, from: &mut &[u8]) -> Dr {
        let address = from.as_ptr().addr() - align.len;
        assert!(address.is_multiple_of(lanes.alignment()), "HiFi trap: a stream splits an element");
        if align.len < lanes.bytes() {
            align.cache(from, REGISTER);
        }
        let v = lanes.pack(&align.held[..align.len][..lanes.bytes()]);
        align.release(lanes.bytes());
        self.issue(Class::StreamLoad, v)
    }

    pub(super) fn zalign64(&self) -> Align {
        self.issue(Class::SlotZero, Align::default())
    }

    /// `SA16X4_IP`, `SA24X2_IP` or `SA32X2_IP`. Bytes past the last aligned boundary are held back.
    pub(super) fn sa_ip(&self, lanes: Lanes, v: Dr, align: &mut Align, to: &mut &mut Out) {
        let address = to.as_ptr().addr() + align.len;
        assert!(address.is_multiple_of(lanes.alignment()), "HiFi trap: a stream splits an element");
        lanes.unpack(v, Out::new(&mut align.held[align.len..]));
        align.len += lanes.bytes();
        let to_boundary = REGISTER - phase(*to);
        if align.len >= to_boundary {
            Out::take_front(to, to_boundary).copy_from(&align.held[..to_boundary]);
            align.release(to_boundary);
        }
        self.count(Class::SlotZero, 1);
    }

    /// Writes what a store stream holds back.
    pub(super) fn sa64pos_fp(&self, align: Align, to: &mut &mut Out) {
        Out::take_front(to, align.len).copy_from(&align.held[..align.len]);
        self.count(Class::SlotZero, 1);
    }

    pub(super) fn movda32x2(&self, high: u32, low: u32) -> Dr {
        self.issue(Class::Load, Dr::join(high, low))
    }

    /// `MOVAD32_H` and `MOVAD32_L`.
    pub(super) fn movad32(&self, v: Dr) -> [u32; 2] {
        self.count(Class::SlotZero, 2);
        v.halves()
    }

    pub(super) fn sel16(&self, pattern: Select, a: Dr, b: Dr) -> Dr {
        let both = u128::from(a.0) << 64 | u128::from(b.0);
        let lane = |place: u32| (both >> ((pattern as u32 >> (4 * place) & 7) * 16)) as u16;
        self.issue(
            Class::Logic,
            Dr((0..4).map(|place| u64::from(lane(place)) << (16 * place)).sum()),
        )
    }

    pub(super) fn and(&self, a: Dr, b: Dr) -> Dr {
        self.issue(Class::Logic, Dr(a.0 & b.0))
    }

    pub(super) fn or(&self, a: Dr, b: Dr) -> Dr {
        self.issue(Class::Logic, Dr(a.0 | b.0))
    }

    pub(super) fn xor(&self, a: Dr, b: Dr) -> Dr {
        self.issue(Class::Logic, Dr(a.0 ^ b.0))
    }

    pub(super) fn slai32(&self, v: Dr, bits: i32) -> Dr {
        self.issue(Class::Logic, v.zip32(v, |lane, _| lane << bits))
    }

    pub(super) fn srli32(&self, v: Dr, bits: i32) -> Dr {
        self.issue(Class::Logic, v.zip32(v, |lane, _| lane >> bits))
    }

    pub(super) fn srli64(&self, v: Dr, bits: i32) -> Dr {
        self.issue(Class::Logic, Dr(v.0 >> bits))
    }

    pub(super) fn add32(&self, a: Dr, b: Dr) -> Dr {
        self.issue(Class::Add, a.zip32(b, u32::wrapping_add))
    }

    pub(super) fn eq64(&self, a: Dr, b: Dr) -> bool {
        self.issue(Class::SlotZero, a == b)
    }

    pub(super) fn lt32(&self, a: Dr, b: Dr) -> [bool; 2] {
        let less = a.zip32(b, |a, b| ((a as i32) < b as i32).into());
        self.issue(Class::SlotZero, less.halves().map(|lane| lane != 0))
    }

    /// `kept`, with the lanes of `moved` whose boolean is set.
    pub(super) fn movt32x2(&self, kept: Dr, moved: Dr, set: [bool; 2]) -> Dr {
        let lane = |i: usize| if set[i] { moved } else { kept }.halves()[i];
        self.issue(Class::Logic, Dr::join(lane(0), lane(1)))
    }

    pub(super) fn mul32u_ll(&self, a: Dr, b: Dr) -> Dr {
        self.issue(Class::UnsignedMultiply, Dr(u64::from(a.0 as u32) * u64::from(b.0 as u32)))
    }

    pub(super) fn float_sx2(&self, v: Dr) -> Dr {
        self.issue(Class::SlotZero, v.zip32(v, |lane, _| (lane as i32 as f32).to_bits()))
    }

    /// Truncates and saturates.
    pub(super) fn trunc_sx2(&self, v: Dr) -> Dr {
        self.issue(Class::SlotZero, v.zip32(v, |lane, _| f32::from_bits(lane) as i32 as u32))
    }

    /// False if either is a NaN.
    pub(super) fn olt_sx2(&self, a: Dr, b: Dr) -> [bool; 2] {
        let less = a.zip32(b, |a, b| (f32::from_bits(a) < f32::from_bits(b)).into());
        self.issue(Class::SlotZero, less.halves().map(|lane| lane != 0))
    }

    pub(super) fn mul_sx2(&self, a: Dr, b: Dr) -> Dr {
        let product = a.zip32(b, |a, b| (f32::from_bits(a) * f32::from_bits(b)).to_bits());
        self.issue(Class::FloatMultiply, product)
    }

    /// `sum + a * b`, rounded once.
    pub(super) fn madd_sx2(&self, sum: Dr, a: Dr, b: Dr) -> Dr {
        let [sum, a, b] = [sum, a, b].map(|v| v.halves().map(f32::from_bits));
        let lane = |i: usize| libm::fmaf(a[i], b[i], sum[i]).to_bits();
        self.issue(Class::FloatMultiply, Dr::join(lane(0), lane(1)))
    }
}

impl Align {
    /// Hardware reads whole blocks. The model stops at the end of the slice.
    fn cache(&mut self, from: &mut &[u8], len: usize) {
        let (block, rest) = from.split_at(len.min(from.len()));
        self.held[self.len..][..block.len()].copy_from_slice(block);
        self.len += block.len();
        *from = rest;
    }

    fn release(&mut self, len: usize) {
        self.held.copy_within(len.., 0);
        self.len -= len;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(align(8))]
    struct Memory([u8; 24]);

    const COUNTING: Memory = Memory(*b"abcdefghijklmnopqrstuvwx");

    #[test]
    fn the_lowest_address_fills_the_highest_lane() {
        let (m, memory) = (Machine::default(), COUNTING);
        assert_eq!(m.l_ip(Lanes::X16X4, &mut &memory.0[..]), Dr(u64::from_be_bytes(*b"badcfehg")));
        assert_eq!(m.l_ip(Lanes::X32X2, &mut &memory.0[..]), Dr(u64::from_be_bytes(*b"dcbahgfe")));
    }

    #[test]
    #[should_panic(expected = "HiFi trap")]
    fn a_misaligned_load_traps() {
        let memory = COUNTING;
        Machine::default().l_ip(Lanes::X32X2, &mut &memory.0[4..]);
    }

    #[test]
    #[should_panic(expected = "HiFi trap")]
    fn a_misaligned_store_traps() {
        let mut memory = COUNTING;
        Machine::default().s_ip(Lanes::X16X4, Dr(0), &mut Out::new(&mut memory.0[2..]));
    }

    #[test]
    #[should_panic(expected = "HiFi trap")]
    fn a_stream_that_splits_an_element_traps() {
        let (m, memory) = (Machine::default(), COUNTING);
        let from = &mut &memory.0[2..];
        let mut align = m.la64_pp(from);
        m.la_ip(Lanes::X32X2, &mut align, from);
    }

    #[test]
    fn a_missing_flush_loses_bytes() {
        let stream = |flush: bool| {
            let (m, mut memory) = (Machine::default(), Memory([b'.'; 24]));
            let (to, mut align) = (&mut Out::new(&mut memory.0[2..]), m.zalign64());
            m.sa_ip(Lanes::X16X4, Lanes::X16X4.pack(b"ABCDEFGH"), &mut align, to);
            if flush {
                m.sa64pos_fp(align, to);
            }
            memory.0
        };
        assert_eq!(&stream(false)[..12], b"..ABCDEF....");
        assert_eq!(&stream(true)[..12], b"..ABCDEFGH..");
    }
}
