//! Arbitrary dtypes, shapes, layouts and contents.

use laneops::{DType, TensorView, TensorViewMut};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::buffer::{Buffer, Placement, UNTOUCHED};

/// A fixed seed, unless `PROPTEST_RNG_SEED` gives one. `PROPTEST_CASES` scales the search.
pub fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0x1a4e_0b5e);
    }
    config
}

pub fn dtype() -> impl Strategy<Value = DType> {
    proptest::sample::select(DType::ALL)
}

/// Also the 8-bit floats.
pub fn movable_dtype() -> impl Strategy<Value = DType> {
    proptest::sample::select([DType::ALL, &DType::FLOAT8[..1]].concat())
}

/// Bits of an element: often a value at which some cast or comparison changes its behaviour.
pub fn tricky(dtype: DType) -> impl FnMut(&mut Noise) -> u64 + Copy {
    const EDGES: [f64; 20] = [
        0.0,
        0.5,
        1.0,
        1.5,
        2.5,
        127.5,
        255.5,
        256.0,
        32767.5,
        65504.0,
        65520.0,
        65536.0,
        2147483648.0,
        4294967296.0,
        9.223372036854776e18,
        3e-8,
        1e-40,
        1e-310,
        f64::INFINITY,
        f64::NAN,
    ];
    move |noise| {
        let sign = if noise.below(2) == 0 { 1.0 } else { -1.0 };
        let value = sign
            * if noise.below(2) == 0 {
                EDGES[noise.below(EDGES.len())]
            } else {
                noise.below(4000) as f64 / 8.0
            };
        let bits = match dtype {
            DType::F16 => half::f16::from_f64_const(value).to_bits().into(),
            DType::BF16 => half::bf16::from_f64_const(value).to_bits().into(),
            DType::F32 => (value as f32).to_bits().into(),
            DType::F64 => value.to_bits(),
            _ => value as i64 as u64,
        };
        [bits, bits, bits, bits.wrapping_add(1), bits.wrapping_sub(1), noise.next()][noise.below(6)]
    }
}

/// Sizes that broadcast to `sizes`: all of them, or a scalar, a row, a column or the like.
pub fn broadcastable(sizes: &[usize], seed: u64) -> Vec<usize> {
    let mut noise = Noise(seed);
    if noise.below(3) == 0 {
        return sizes.into();
    }
    let kept = &sizes[noise.below(sizes.len() + 1) * noise.below(2)..];
    kept.iter().map(|&size| if noise.below(2) == 0 { 1 } else { size }).collect()
}

/// Mostly small, or near a multiple of a vector's length or of some batch's.
pub fn length() -> impl Strategy<Value = usize> {
    prop_oneof![
        1 => Just(0usize),
        30 => 1..9usize,
        15 => 1..140usize,
        15 => (3..9u32, 0..3usize).prop_map(|(bits, nudge)| (1 << bits) + nudge - 1),
        4 => (9..14u32, 0..3usize).prop_map(|(bits, nudge)| (1 << bits) + nudge - 1),
        4 => 140..20_000usize,
    ]
}

/// Halves the largest size until there are at most `most` elements.
pub fn limit(mut sizes: Vec<usize>, most: usize) -> Vec<usize> {
    while sizes.iter().map(|&size| size.max(1) as f64).product::<f64>() > most as f64 {
        *sizes.iter_mut().max().unwrap() /= 2;
    }
    sizes
}

pub fn sizes(most: usize) -> impl Strategy<Value = Vec<usize>> {
    let usual = prop::collection::vec(length(), 0..5);
    let many_dims = prop::collection::vec(1..4usize, 5..17);
    prop_oneof![7 => usual, 1 => many_dims].prop_map(move |sizes| limit(sizes, most))
}

#[derive(Clone, Copy, Debug)]
enum Order {
    RowMajor,
    ChannelsLast,
    Shuffled,
}

/// How to lay out a tensor of any shape.
#[derive(Clone, Copy, Debug)]
pub struct Arrangement {
    order: Order,
    /// Whether dims may be padded, stepped, reversed or, in an input, broadcast.
    irregular: bool,
    seed: u64,
    placement: Placement,
}

pub fn arrangement() -> impl Strategy<Value = Arrangement> {
    let order = prop_oneof![
        3 => Just(Order::RowMajor),
        2 => Just(Order::ChannelsLast),
        1 => Just(Order::Shuffled),
    ];
    let placement = prop_oneof![
        (0..64usize).prop_map(Placement::Heap),
        (0..8usize).prop_map(|words| Placement::Heap(8 * words)),
        Just(Placement::BeforeGuardPage),
        Just(Placement::AfterGuardPage),
    ];
    (order, prop::bool::weighted(0.3), any::<u64>(), placement).prop_map(
        |(order, irregular, seed, placement)| Arrangement { order, irregular, seed, placement },
    )
}

/// SplitMix64, to grow one drawn seed into a whole tensor.
pub struct Noise(pub u64);

impl Noise {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }
}

/// A tensor in memory of its own.
pub struct Placed {
    pub buffer: Buffer,
    dtype: DType,
    sizes: Vec<usize>,
    strides: Vec<isize>,
    offset: usize,
}

impl Arrangement {
    /// Row-major and channels-last, each against a protected page.
    pub const DENSE: [Self; 2] = {
        let dense = Self {
            order: Order::RowMajor,
            irregular: false,
            seed: 1,
            placement: Placement::BeforeGuardPage,
        };
        [dense, Self { order: Order::ChannelsLast, ..dense }]
    };

    /// Row-major, with a guard page right after it or right before.
    pub const GUARDED: [Self; 2] = [
        Self { placement: Placement::BeforeGuardPage, ..Self::DENSE[0] },
        Self { placement: Placement::AfterGuardPage, ..Self::DENSE[0] },
    ];

    pub fn is_irregular(&self) -> bool {
        self.irregular
    }

    pub fn output(&self, dtype: DType, sizes: &[usize]) -> Placed {
        self.place(dtype, sizes, false)
    }

    /// Gaps get elements too, so that reading one changes the result.
    pub fn input(
        &self,
        dtype: DType,
        sizes: &[usize],
        mut element: impl FnMut(&mut Noise) -> u64,
    ) -> Placed {
        let (mut placed, mut noise) = (self.place(dtype, sizes, true), Noise(!self.seed));
        for slot in placed.buffer.chunks_mut(dtype.size()) {
            slot.copy_from_slice(&element(&mut noise).to_le_bytes()[..dtype.size()]);
        }
        placed
    }

    fn place(&self, dtype: DType, sizes: &[usize], may_broadcast: bool) -> Placed {
        let (rank, mut noise) = (sizes.len(), Noise(self.seed));
        let mut order: Vec<_> = (0..rank).collect();
        match self.order {
            Order::RowMajor => {}
            Order::ChannelsLast => order[rank.saturating_sub(3)..].rotate_left(rank.min(1)),
            Order::Shuffled => (1..rank).for_each(|i| order.swap(i, noise.below(i + 1))),
        }
        let (mut strides, mut step, mut offset, mut len) = (vec![0; rank], 1, 0, 1);
        for &dim in order.iter().rev() {
            let quirk = if self.irregular { noise.below(2 * rank + 4) } else { usize::MAX };
            match quirk {
                0 if may_broadcast => continue,
                1 => step += 1 + noise.below(5),
                2 => step *= 2,
                _ => {}
            }
            let reach = step * sizes[dim].saturating_sub(1);
            strides[dim] = step as isize;
            if quirk == 3 || quirk == 4 {
                (strides[dim], offset) = (-strides[dim], offset + reach);
            }
            (step, len) = (step * sizes[dim].max(1), len + reach);
        }
        let (len, offset) = if sizes.contains(&0) { (0, 0) } else { (len, offset) };
        Placed {
            buffer: Buffer::new(len * dtype.size(), self.placement),
            dtype,
            sizes: sizes.into(),
            strides,
            offset,
        }
    }
}

impl Placed {
    pub fn view(&self) -> TensorView<'_> {
        TensorView::from_bytes(&self.buffer, self.dtype, &self.sizes, &self.strides, self.offset)
            .unwrap()
    }

    /// The same memory, with the order of the elements along `dim` reversed.
    pub fn reversed(mut self, dim: usize) -> Self {
        let reach = self.strides[dim] * (self.sizes[dim] as isize - 1);
        self.offset = self.offset.checked_add_signed(reach).unwrap();
        self.strides[dim] = -self.strides[dim];
        self
    }

    /// Whether every byte between the elements is as it was. This asks laneops for nothing.
    pub fn gaps_intact(&self) -> bool {
        let mut elements = vec![self.offset as isize];
        for (&size, &stride) in self.sizes.iter().zip(&self.strides) {
            elements = elements
                .iter()
                .flat_map(|&at| (0..size as isize).map(move |i| at + i * stride))
                .collect();
        }
        let mut rest = self.buffer.to_vec();
        elements.iter().for_each(|&at| {
            rest[at as usize * self.dtype.size()..][..self.dtype.size()].fill(UNTOUCHED)
        });
        rest.iter().all(|&byte| byte == UNTOUCHED)
    }

    pub fn view_mut(&mut self) -> TensorViewMut<'_> {
        TensorViewMut::from_bytes(
            &mut self.buffer,
            self.dtype,
            &self.sizes,
            &self.strides,
            self.offset,
        )
        .unwrap()
    }
}
