//! Sequential loads and stores.
//!
//! A [`Body`] stands for two versions of a loop, chosen once before it: an aligned body, and a
//! streamed body between a prime and a flush. Whatever is left is the kernel's scalar tail.

use super::machine::{Align, Dr, Lanes, Located, Machine, REGISTER, is_aligned};
use crate::Out;

pub(super) struct Reader<'a> {
    m: &'a Machine,
    lanes: Lanes,
    from: &'a [u8],
    body: Body,
}

pub(super) struct Writer<'a> {
    m: &'a Machine,
    lanes: Lanes,
    to: &'a mut Out,
    body: Body,
}

enum Body {
    Aligned,
    Streamed(Align),
}

fn needs_no_stream(lanes: Lanes, bytes: &(impl Located + ?Sized)) -> bool {
    lanes != Lanes::X24X2 && is_aligned(bytes, REGISTER)
}

impl<'a> Reader<'a> {
    /// `from` must have the alignment that `lanes` needs.
    pub(super) fn open(m: &'a Machine, lanes: Lanes, mut from: &'a [u8]) -> Self {
        let aligned = needs_no_stream(lanes, from);
        let body = if aligned { Body::Aligned } else { Body::Streamed(m.la64_pp(&mut from)) };
        Self { m, lanes, from, body }
    }

    pub(super) fn next(&mut self) -> Dr {
        match &mut self.body {
            Body::Aligned => self.m.l_ip(self.lanes, &mut self.from),
            Body::Streamed(align) => self.m.la_ip(self.lanes, align, &mut self.from),
        }
    }
}

impl<'a> Writer<'a> {
    /// `to` must have the alignment that `lanes` needs.
    pub(super) fn open(m: &'a Machine, lanes: Lanes, to: &'a mut Out) -> Self {
        let aligned = needs_no_stream(lanes, to);
        let body = if aligned { Body::Aligned } else { Body::Streamed(m.zalign64()) };
        Self { m, lanes, to, body }
    }

    pub(super) fn put(&mut self, v: Dr) {
        match &mut self.body {
            Body::Aligned => self.m.s_ip(self.lanes, v, &mut self.to),
            Body::Streamed(align) => self.m.sa_ip(self.lanes, v, align, &mut self.to),
        }
    }

    pub(super) fn flush(mut self) {
        if let Body::Streamed(align) = self.body {
            self.m.sa64pos_fp(align, &mut self.to);
        }
    }
}
