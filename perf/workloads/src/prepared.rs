//! A case with its tensors.

use anyhow::Result;
use laneops::{Context, Generator, Tensor, TensorView, TensorViewMut};
use laneops_catalog::{Family, Operator, Results, Value};
use self_cell::{MutBorrow, self_cell};

use crate::{Case, Spec, contents};

/// A case that is ready to run into a preallocated output. Its views are made once, as a server's
/// would be, so that a call costs only what the operator does.
pub struct Prepared {
    operator: &'static Operator,
    call: Call,
    outputs: Outputs,
    generator: [Generator; 1],
}

type Views<'a> = Vec<TensorView<'a>>;
type ViewsMut<'a> = Vec<TensorViewMut<'a>>;
type Values<'a> = Vec<Value<'a>>;

self_cell!(
    struct Inputs {
        owner: Vec<(Spec, Tensor)>,
        #[covariant]
        dependent: Views,
    }
);
self_cell!(
    struct Call {
        owner: (Case, Inputs),
        #[covariant]
        dependent: Values,
    }
);
self_cell!(
    struct Outputs {
        owner: MutBorrow<Vec<(Spec, Tensor)>>,
        #[covariant]
        dependent: ViewsMut,
    }
);

fn view((spec, memory): &(Spec, Tensor)) -> laneops::Result<TensorView<'_>> {
    TensorView::from_bytes(
        memory.as_bytes()?,
        spec.dtype,
        &spec.shape,
        &spec.strides(),
        spec.extent().1,
    )
}

fn view_mut((spec, memory): &mut (Spec, Tensor)) -> laneops::Result<TensorViewMut<'_>> {
    TensorViewMut::from_bytes(
        memory.as_mut_bytes()?,
        spec.dtype,
        &spec.shape,
        &spec.strides(),
        spec.extent().1,
    )
}

impl Prepared {
    /// Allocates the tensors, and fills the inputs.
    pub fn new(case: &Case) -> Result<Self> {
        let context = &Context::default().serial();
        let specs =
            case.tensors.iter().cloned().chain(case.counts_spec()).filter(|_| !case.is_maker());
        let inputs = specs.enumerate().map(|(place, spec)| {
            contents::input(context, case, place, &spec).map(|memory| (spec, memory))
        });
        let inputs = Inputs::try_new(inputs.collect::<Result<_, _>>()?, |all| {
            all.iter().map(view).collect()
        })?;
        let (first, second) = case.results(inputs.borrow_dependent())?;
        let outputs = [first].into_iter().chain(second).map(|result| {
            let spec = match &case.out_shape {
                _ if case.is_maker() => case.first().clone(),
                Some(shape) => Spec::contiguous(result.dtype(), shape),
                None => Spec {
                    strides: Some(result.strides().into()),
                    ..Spec::contiguous(result.dtype(), result.sizes())
                },
            };
            let spec = Spec { strides: case.out_strides.clone().or(spec.strides), ..spec };
            contents::touched(context, &spec).map(|memory| (spec, memory))
        });
        let outputs = MutBorrow::new(outputs.collect::<Result<_, _>>()?);
        Ok(Self {
            operator: case.operator,
            outputs: Outputs::try_new(outputs, |all| {
                all.borrow_mut().iter_mut().map(view_mut).collect()
            })?,
            call: Call::new((case.clone(), inputs), |(case, inputs)| {
                case.values(inputs.borrow_dependent())
            }),
            generator: [Generator::new(4)],
        })
    }

    /// The case.
    pub fn case(&self) -> &Case {
        &self.call.borrow_owner().0
    }

    /// The inputs. A repeat's counts are the last.
    pub fn inputs(&self) -> &[TensorView<'_>] {
        self.call.borrow_owner().1.borrow_dependent()
    }

    /// The result.
    pub fn out(&self) -> TensorView<'_> {
        self.outputs.borrow_dependent()[0].view()
    }

    /// The bytes that the call must read, and those that it must write.
    pub fn traffic(&self) -> [usize; 2] {
        let read: f64 =
            self.call.borrow_owner().1.borrow_owner().iter().map(|(spec, _)| spec.bytes()).sum();
        let written = self
            .outputs
            .borrow_dependent()
            .iter()
            .map(|out| out.numel() * out.dtype().size())
            .sum();
        match self.operator.family {
            Family::Copy => [(read as usize).min(written), written],
            Family::Map => [read as usize, written],
            Family::Reduce => [read as usize, 0],
            Family::Repeat | Family::Fill | Family::Random => [0, written],
        }
    }

    /// The bytes that its speed is stated in: the greater side of its [`traffic`](Self::traffic).
    pub fn bytes(&self) -> usize {
        let [read, written] = self.traffic();
        read.max(written)
    }

    /// Makes the call once.
    #[inline]
    pub fn run(&mut self, context: &Context) -> laneops_catalog::Result<()> {
        let Self { operator, call, outputs, generator } = self;
        outputs.with_dependent_mut(|_, views| {
            let [out, rest @ ..] = &mut views[..] else {
                unreachable!("every operator has a result")
            };
            let results =
                Results { out, indices: rest.first_mut(), generators: generator, per_row: false };
            (operator.run)(context, call.borrow_dependent(), results)
        })
    }
}
