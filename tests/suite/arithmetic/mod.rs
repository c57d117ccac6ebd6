//! Results at the edges of their types, on every route.

mod elements;
mod faults;
mod limits;
mod sums;

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::Value;
use fortlift::host::{Callable, Jit};
use fortlift::{Dimension, ElementType, Emitter, Index, View};

use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    elements::register(suite);
    faults::register(suite);
    limits::register(suite);
    sums::register(suite);
}

/// A compiled function of six words, each a number or an address.
struct Function(Callable<Words>);
type Words = fn(i64, i64, i64, i64, i64, i64);

impl Function {
    fn new(
        mut jit: Jit,
        body: impl FnOnce(&mut Emitter, [Value; 6]) -> fortlift::Result<()>,
    ) -> fortlift::Result<Self> {
        let id = jit.define("case", &Prototype::new(vec![CType::I64; 6]), |f, given| {
            let words = given.iter().map(|word| word.scalar()).collect::<Result<Vec<_>, _>>()?;
            body(f.at("case.f90", 7), std::array::from_fn(|place| words[place])).map(|()| None)
        })?;
        jit.function(id).map(Self)
    }

    /// Missing words are zero. An error is the text of the report.
    fn call(&self, words: &[i64]) -> Result<(), String> {
        let [a, b, c, d, e, f] = std::array::from_fn(|place| *words.get(place).unwrap_or(&0));
        // SAFETY: each test passes arrays that have the shapes which it states.
        unsafe { self.0.try_call(a, b, c, d, e, f) }.map_err(|failure| failure.to_string())
    }

    fn report(&self, words: &[i64]) -> Outcome<String> {
        Ok(self.call(words).err().ok_or("nothing was reported")?)
    }
}

fn address<T>(items: &[T]) -> i64 {
    items.as_ptr() as i64
}

fn address_mut<T>(items: &mut [T]) -> i64 {
    items.as_mut_ptr() as i64
}

/// An array with an extent and a stride for each dimension.
fn strided(
    f: &mut Emitter,
    base: Value,
    ty: ElementType,
    axes: &[(Index, Index)],
) -> fortlift::Result<View> {
    let dimension = |&(extent, stride)| Dimension { lower_bound: 1.into(), extent, stride };
    f.embox_strided(base, ty, &axes.iter().map(dimension).collect::<Vec<_>>())
}
