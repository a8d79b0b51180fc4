//! Results recorded from PyTorch and ONNX Runtime by `tests/fixtures/record.py`.

use laneops::{BlockOrder, Context, DType, Generator, Result, Scalar, Tensor, TensorView};
use serde_json::Value;

use crate::CONTEXTS;

struct Recorded {
    dtype: DType,
    sizes: Vec<usize>,
    bytes: Vec<u8>,
}

fn list<T: TryFrom<i64, Error: std::fmt::Debug>>(value: &Value) -> Vec<T> {
    value
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item.as_i64().unwrap().try_into().unwrap())
        .collect()
}

impl Recorded {
    fn new(value: &Value) -> Self {
        let hex = value["hex"].as_str().unwrap();
        let bytes = (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
            .collect();
        Self {
            dtype: value["dtype"].as_str().unwrap().parse().unwrap(),
            sizes: list(&value["sizes"]),
            bytes,
        }
    }

    fn view(&self) -> TensorView<'_> {
        let stride = |dim: usize| self.sizes[dim + 1..].iter().product::<usize>() as isize;
        let strides: Vec<_> = (0..self.sizes.len()).map(stride).collect();
        TensorView::from_bytes(&self.bytes, self.dtype, &self.sizes, &strides, 0).unwrap()
    }
}

fn run(c: &Context, case: &Value, expected: &Recorded) -> Result<Tensor> {
    let [x, counts] = ["x", "counts"].map(|key| case.get(key).map(Recorded::new));
    let (x, counts) = (|| x.as_ref().unwrap().view(), || counts.as_ref().unwrap().view());
    let number = |key: &str| case[key].as_u64().unwrap() as usize;
    let (dims, keepdim) = (
        case.get("dims").filter(|dims| !dims.is_null()).map(list::<isize>),
        case["keepdim"] == true,
    );
    let (dims, dim) = (dims.as_deref(), case["dim"].as_i64().map(|dim| dim as isize));
    let mode = if case["mode"] == "CRD" { BlockOrder::Crd } else { BlockOrder::Dcr };
    match case["op"].as_str().unwrap() {
        "pixel_shuffle" => laneops::pixel_shuffle(c, &x(), number("factor")),
        "pixel_unshuffle" => laneops::pixel_unshuffle(c, &x(), number("factor")),
        "depth_to_space" => laneops::depth_to_space(c, &x(), number("factor"), mode),
        "space_to_depth" => laneops::space_to_depth(c, &x(), number("factor"), mode),
        "permute_copy" => laneops::permute_copy(c, &x(), dims.unwrap()),
        "any" => laneops::any_dims(c, &x(), dims, keepdim),
        "all" => laneops::all_dims(c, &x(), dims, keepdim),
        "all_finite" => laneops::all_finite_dims(c, &x(), dims, keepdim),
        "repeat_indices" => laneops::repeat_indices(c, &counts(), None),
        "repeat_by_integer" => laneops::repeat_interleave(c, &x(), number("times"), dim, None),
        "repeat_by_counts" => laneops::repeat_interleave(c, &x(), &counts(), dim, None),
        "full" => {
            let text = case["value"].as_str().unwrap();
            let value = text
                .parse()
                .map(Scalar::Int)
                .unwrap_or_else(|_| Scalar::Float(text.parse().unwrap()));
            laneops::full(c, &expected.sizes, value, expected.dtype)
        }
        "rand" => laneops::rand(
            c,
            &expected.sizes,
            expected.dtype,
            &mut Generator::new(case["seed"].as_u64().unwrap()),
        ),
        other => panic!("unknown operator {other}"),
    }
}

#[test]
fn recorded_results_match_bit_for_bit() {
    let cases: Vec<Value> = include_str!("../fixtures/recorded.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(cases.len() > 100);
    for case in &cases {
        let expected = Recorded::new(&case["result"]);
        for context in CONTEXTS.iter() {
            let actual = run(context, case, &expected).unwrap();
            let actual = (actual.dtype(), actual.sizes(), actual.as_bytes().unwrap());
            assert_eq!(
                actual,
                (expected.dtype, &expected.sizes[..], &expected.bytes[..]),
                "{case} on {context:?}"
            );
        }
    }
}
