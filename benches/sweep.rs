//! Looks for cliffs: times a grid of shapes beside plain nested loops, on one thread.
//!
//! `cargo bench --bench sweep -- [FILTER] [--all]` prints each series in picoseconds a byte. It
//! lists the points that lose to the plain loop, and those that cost over twice as much per byte as
//! both neighbours. `--all` lists every point.

use std::hint::black_box;
use std::time::Duration;

use anyhow::Result;
use laneops::{Context, DType, Element};
use laneops_workloads::{Argument, Case, Prepared, timing};

/// Large enough to hide the cost of a call, and small enough to stay in the last-level cache.
const BYTES: usize = 1 << 20;

const RETRIES: usize = 3;

trait Plain: Element + PartialEq + TryFrom<usize> {}
impl<T: Element + PartialEq + TryFrom<usize>> Plain for T {}

struct Sweep {
    context: Context,
    filter: String,
    list_all: bool,
    points: usize,
    losses: usize,
    cliffs: usize,
}

fn main() -> Result<()> {
    let filter =
        std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let list_all = std::env::args().any(|argument| argument == "--all");
    let mut sweep = Sweep {
        context: Context::new()?.serial(),
        filter,
        list_all,
        points: 0,
        losses: 0,
        cliffs: 0,
    };
    sweep.run::<u8>()?;
    sweep.run::<u16>()?;
    sweep.run::<u32>()?;
    sweep.run::<u64>()?;
    sweep.series::<i64>("indices i64 from 65536 counts, by largest", 1..=20, |most| {
        case("repeat_indices", DType::I64, &[1 << 16], &format!("counts = [0, {most}]"))
    })?;
    sweep.scaling()?;
    println!(
        "{} points: {} slower than the plain loop, {} cliffs",
        sweep.points, sweep.losses, sweep.cliffs
    );
    Ok(())
}

fn case(operator: &str, dtype: DType, shape: &[usize], keys: &str) -> Case {
    let text = format!("{operator}.sweep = {{ dtype = '{dtype}', shape = {shape:?}, {keys} }}");
    text.parse().expect("the sweep's cases are valid")
}

fn is_cliff(measured: &[(usize, [f64; 2])], index: usize) -> bool {
    let neighbours = [index.wrapping_sub(1), index + 1].map(|index| measured.get(index));
    neighbours.iter().flatten().all(|(_, [neighbour, _])| measured[index].1[0] > 2.0 * neighbour)
}

impl Sweep {
    fn run<T: Plain>(&mut self) -> Result<()> {
        let (dtype, len) = (T::DTYPE, BYTES / size_of::<T>());
        let widths = [7, 8, 9, 11, 13, 15, 16, 17, 23, 31, 32, 33, 47, 63, 64, 65, 127, 320];
        for side in 1..=8 {
            for (layout, channels) in [("nchw", 3), ("nhwc", 1), ("nhwc", 3), ("nhwc", 32)] {
                let keys = &format!(
                    "factor = {side}, layout = '{}'",
                    if layout == "nhwc" { "channels_last" } else { "contiguous" }
                );
                let shape = |width: usize| {
                    [channels, (len / (channels * side * side * width)).max(1), width]
                };
                self.series::<T>(
                    &format!("shuffle {dtype} x{side} {layout} c={channels}, by width"),
                    widths,
                    |width| {
                        let [c, h, w] = shape(width);
                        case("pixel_shuffle", dtype, &[1, c * side * side, h, w], keys)
                    },
                )?;
                self.series::<T>(
                    &format!("unshuffle {dtype} x{side} {layout} c={channels}, by width"),
                    widths,
                    |width| {
                        let [c, h, w] = shape(width);
                        case("pixel_unshuffle", dtype, &[1, c, h * side, w * side], keys)
                    },
                )?;
            }
        }
        for (name, dim) in [("rows", 1), ("columns", 0)] {
            self.series::<T>(&format!("any {dtype} {name}, by length"), 1..=130, |thin| {
                case("any", dtype, &[len / thin, thin], &format!("dims = [{dim}]"))
            })?;
        }
        let times = || (1..=20).chain([31, 32, 33, 100, 1000, 100_000]);
        self.series::<T>(&format!("repeat {dtype}, by count"), times(), |repeats| {
            case(
                "repeat_interleave",
                dtype,
                &[len.div_ceil(repeats)],
                &format!("repeats = {repeats}"),
            )
        })?;
        for density in [1.0, 0.01] {
            self.series::<T>(
                &format!("repeat {dtype} with {density} of counts drawn, by largest"),
                times(),
                |most| {
                    let keys = &format!("counts = [1, {most}], density = {density}");
                    case("repeat_interleave", dtype, &[(2 * len / most).clamp(1000, 1 << 17)], keys)
                },
            )?;
        }
        Ok(())
    }

    /// Ten times the bytes, within the second-level cache, the third, and memory.
    fn scaling(&mut self) -> Result<()> {
        for least in [40 << 10, 1 << 20, 40 << 20] {
            let from = format!("from {} KiB, by bytes", least >> 10);
            self.series::<u8>(&format!("scaling any {from}"), [least, 10 * least], |bytes| {
                case("any", DType::U8, &[1, 50], "dims = [1]").resized(bytes)
            })?;
            self.series::<u32>(&format!("scaling shuffle {from}"), [least, 10 * least], |bytes| {
                case("pixel_shuffle", DType::U32, &[1, 4, 1, 200], "factor = 2").resized(bytes / 2)
            })?;
        }
        Ok(())
    }

    fn series<T: Plain>(
        &mut self,
        name: &str,
        points: impl IntoIterator<Item = usize>,
        case: impl Fn(usize) -> Case,
    ) -> Result<()> {
        if !name.contains(&self.filter) {
            return Ok(());
        }
        let measure = |point| Ok((point, self.measure::<T>(&case(point))?));
        let mut measured = points.into_iter().map(measure).collect::<Result<Vec<_>>>()?;
        // Noise only ever adds time, so a suspect keeps the best of a few tries, as does its plain
        // loop.
        for _ in 0..RETRIES {
            for index in 0..measured.len() {
                let (point, [cost, plain]) = measured[index];
                if cost > plain || is_cliff(&measured, index) {
                    let again = self.measure::<T>(&case(point))?;
                    measured[index].1 = [cost.min(again[0]), plain.min(again[1])];
                }
            }
        }
        let costs = || measured.iter().map(|(_, [cost, _])| *cost);
        let least_gain =
            measured.iter().map(|(_, [cost, plain])| plain / cost).fold(f64::MAX, f64::min);
        let (low, high) = (costs().fold(f64::MAX, f64::min), costs().fold(0.0, f64::max));
        println!("{name}: {low:.0} to {high:.0} ps/B, at least {least_gain:.1}x the plain loop");
        for (index, &(point, [cost, plain])) in measured.iter().enumerate() {
            let cliff = is_cliff(&measured, index);
            (self.points, self.cliffs) = (self.points + 1, self.cliffs + usize::from(cliff));
            self.losses += usize::from(cost > plain);
            if cliff || cost > plain || self.list_all {
                println!(
                    "    {point}: {cost:.0} against {plain:.0}{}",
                    if cliff { ", a cliff" } else { "" }
                );
            }
        }
        Ok(())
    }

    /// Picoseconds a byte: ours, then the plain loop's. The results must agree.
    fn measure<T: Plain>(&self, case: &Case) -> Result<[f64; 2]> {
        let mut prepared = Prepared::new(case)?;
        let data = prepared.inputs()[0].as_slice_memory_order::<T>()?.to_vec();
        let counts = case
            .counts
            .and(prepared.inputs().last())
            .map_or(Ok(Vec::new()), |counts| counts.to_vec())?;
        let (mut values, mut flags) =
            (vec![T::default(); prepared.out().numel()], vec![false; prepared.out().numel()]);
        let samples = timing::race(2, 3, Duration::from_micros(500), |contestant| {
            if contestant == 0 {
                return prepared.run(&self.context);
            }
            plain_loop(
                black_box(case),
                &data,
                &counts,
                black_box(&mut values),
                black_box(&mut flags),
            );
            Ok(())
        })?;
        match case.operator.name {
            "any" => assert!(prepared.out().as_slice::<bool>()? == flags),
            _ => assert!(prepared.out().as_slice_memory_order::<T>()? == values),
        }
        let bytes = (prepared.bytes() + 8 * counts.len()) as f64;
        Ok([0, 1].map(|contestant| 1000.0 * samples[contestant].quantile(0.25) / bytes))
    }
}

/// What one would write by hand for this dtype, with sizes that are known only at run time.
fn plain_loop<T: Plain>(
    case: &Case,
    data: &[T],
    counts: &[i64],
    out: &mut [T],
    flags: &mut [bool],
) {
    let (side, channels_last) =
        (case.integer(&["factor", "repeats"]).unwrap_or(1) as usize, case.first().channels_last);
    match (case.operator.name, &case.first().shape[..]) {
        ("pixel_shuffle", &[n, c, h, w]) => {
            each_pixel([n * c / (side * side), h, w], side, channels_last, |deep, wide| {
                out[wide] = data[deep]
            });
        }
        ("pixel_unshuffle", &[_, c, h, w]) => {
            each_pixel([c, h / side, w / side], side, channels_last, |deep, wide| {
                out[deep] = data[wide]
            });
        }
        ("any", &[_, columns])
            if matches!(
                case.argument("dim"), Argument::Ints(dims) if dims[..] == [0]
            ) =>
        {
            flags.fill(false);
            for row in data.chunks(columns) {
                flags
                    .iter_mut()
                    .zip(row)
                    .for_each(|(flag, element)| *flag |= *element != T::default());
            }
        }
        ("any", &[_, columns]) => {
            for (flag, row) in flags.iter_mut().zip(data.chunks(columns)) {
                *flag = row.iter().any(|element| *element != T::default());
            }
        }
        ("repeat_indices", _) => {
            repeat_each((0..).map(|index| T::try_from(index).unwrap_or_default()), counts, out)
        }
        _ if counts.is_empty() => {
            out.chunks_mut(side).zip(data).for_each(|(copies, &element)| copies.fill(element))
        }
        _ => repeat_each(data.iter().copied(), counts, out),
    }
}

fn repeat_each<T: Copy>(items: impl Iterator<Item = T>, counts: &[i64], out: &mut [T]) {
    let mut next = 0;
    for (item, &count) in items.zip(counts) {
        for _ in 0..count {
            out[next] = item;
            next += 1;
        }
    }
}

/// Calls `visit` with each element's place in the deep tensor and in the wide one.
fn each_pixel(
    [channels, height, width]: [usize; 3],
    r: usize,
    channels_last: bool,
    mut visit: impl FnMut(usize, usize),
) {
    let (planes, depth) = if channels_last { (1, channels) } else { (channels, 1) };
    let mut wide = 0;
    for (plane, h) in (0..planes).flat_map(|plane| (0..height).map(move |h| (plane, h))) {
        for i in 0..r {
            for w in 0..width {
                for j in 0..r {
                    for c in 0..depth {
                        let (channel, pixel) = (((plane + c) * r + i) * r + j, h * width + w);
                        visit(
                            if channels_last {
                                pixel * channels * r * r + channel
                            } else {
                                channel * height * width + pixel
                            },
                            wide,
                        );
                        wide += 1;
                    }
                }
            }
        }
    }
}
