//! The same kind of work, on more bytes or fewer.

use crate::{Case, Spec};

impl Case {
    /// The case on about `bytes`. Outer dims change first, so inner loops keep their length.
    pub fn resized(&self, bytes: usize) -> Self {
        let (mut case, rank) = (self.clone(), self.first().shape.len());
        let side = self.integer(&["factor", "block", "upscale"]).unwrap_or(1) as usize;
        let is_deep =
            matches!(self.operator.name, "pixel_shuffle" | "depth_to_space" | "tensor_to_image");
        for floor in [16, 1] {
            for dim in (0..rank).filter(|&dim| !(self.first().channels_last && dim == 1)) {
                let unit = match (is_deep, rank - dim) {
                    (true, 3) => side * side,
                    (false, 1 | 2) => side,
                    _ => 1,
                };
                let (units, ratio) = (case.first().shape[dim] / unit, bytes as f64 / case.bytes());
                if !(0.9..1.1).contains(&ratio) {
                    let size =
                        unit * ((units as f64 * ratio).round() as usize).max(units.min(floor));
                    case = case.with_size(rank - dim, size).unwrap_or(case);
                }
            }
        }
        case
    }

    /// The case, [resized](Self::resized) if it has more than `bytes`. A table to look up in is
    /// shortened too.
    pub fn capped(&self, bytes: usize) -> Self {
        let mut case = if self.bytes() > bytes as f64 { self.resized(bytes) } else { self.clone() };
        if let ("embedding", [_, table]) = (case.operator.name, &mut case.tensors[..]) {
            let rows = table.shape[0] as f64 * (bytes as f64 / table.bytes()).min(1.0);
            table.resize(0, rows.ceil() as usize);
        }
        case
    }

    /// The case with a new size for the dim that is `back` from the end, if the operator takes
    /// that. The other tensors change with the first, where they agreed with it.
    fn with_size(&self, back: usize, size: usize) -> Option<Self> {
        let (mut case, old) = (self.clone(), self.first().shape[self.first().shape.len() - back]);
        let dim_of =
            |shape: &[usize]| shape.len().checked_sub(back).filter(|&dim| shape[dim] == old);
        for tensor in &mut case.tensors {
            dim_of(&tensor.shape).into_iter().for_each(|dim| tensor.resize(dim, size));
        }
        if let Some(shape) = &mut case.out_shape {
            let dim = dim_of(shape)?;
            shape[dim] = size;
        }
        let mut out = Spec { strides: self.out_strides.clone(), ..self.result().ok()? };
        case.result()
            .ok()?
            .shape
            .into_iter()
            .enumerate()
            .for_each(|(dim, size)| out.resize(dim, size));
        case.out_strides = out.strides;
        Some(case)
    }
}

impl Spec {
    /// Changes one size. The dims that lie outside it in memory move closer or further apart.
    fn resize(&mut self, dim: usize, size: usize) {
        let old = std::mem::replace(&mut self.shape[dim], size) as isize;
        let Some(strides) = &mut self.strides else { return };
        let step = strides[dim].abs();
        for other in (0..strides.len()).filter(|&other| other != dim && step * old > 0) {
            strides[other] += strides[other] / (step * old) * step * (size as isize - old);
        }
    }
}
