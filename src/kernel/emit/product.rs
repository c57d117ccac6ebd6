//! The innermost loops of a matrix product, which keep a tile of the result in registers.

use super::code::Code;
use super::machine::{Machine, Shape, Transfer, Values, Word};
use super::walk::{Axis, walk};
use crate::kernel::ir::{Lane, Operation};
use crate::kernel::schedule::Vectors;

/// A tile is this many vectors high.
const HEIGHT: usize = 2;

/// `C = A*B`, for a whole number of tiles. `A` is in panels of a tile's height, each of them a
/// contiguous matrix. `B` and `C` are in columns.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Tiles {
    pub lane: Lane,
    pub vectors: Vectors,
    pub has_fma: bool,
    /// The bytes from one column of `B` to the next, and of `C`.
    pub strides: [i64; 2],
}

impl Tiles {
    /// They are the numbers of tiles down and across, the depth, and the three addresses.
    pub const ARGUMENTS: usize = 6;

    fn shape(self) -> Shape {
        let count = self.vectors.bytes() / usize::from(self.lane.bytes);
        Shape::new(self.lane, if self.vectors.can_multiply(self.lane) { count.max(1) } else { 1 })
    }

    pub fn rows(self) -> i64 {
        (HEIGHT * usize::from(self.shape().count)) as i64
    }

    /// As many as leave a few registers for the operands.
    pub fn columns(self) -> i64 {
        match self.vectors {
            Vectors::Avx512 => 8,
            Vectors::Avx2 => 6,
            _ => 4,
        }
    }

    pub fn emit(self, machine: &mut dyn Machine) {
        let code = &mut Code::new(machine, self.vectors);
        let [down, across, depth, a, b, c] =
            std::array::from_fn(|number| Word::from(code.argument(number)));
        let (shape, [b_column, c_column]) = (self.shape(), self.strides);
        let (vector, height) = (shape.bytes() as i64, self.rows() * i64::from(self.lane.bytes));
        let axis = |extent, strides: [Word; 3]| Axis { extent, strides: strides[..].into() };
        let tiles = [
            axis(down, [code.product(depth, height), Word::ZERO, height.into()]),
            axis(across, [0, b_column, c_column].map(|it| (it * self.columns()).into())),
        ];
        let inner = [axis(depth, [height, self.lane.bytes.into(), 0].map(Word::from))];
        let zeros = vec![code.uniform(shape, 0); HEIGHT * self.columns() as usize];
        walk(code, &tiles, &[a, b, c], &[], &mut |code, tile| {
            let sums = walk(code, &inner, &tile.addresses, &zeros, &mut |code, at| {
                let column: [_; HEIGHT] = std::array::from_fn(|row| {
                    code.read(shape, at.addresses[0].plus(row as i64 * vector), Transfer::Plain)
                });
                let mut next = Values::new();
                for (place, sums) in (0..).zip(at.state.chunks(HEIGHT)) {
                    let factor = code.read(
                        Shape::new(self.lane, 1),
                        at.addresses[1].plus(place * b_column),
                        Transfer::Plain,
                    );
                    let factor = if shape.count > 1 {
                        code.splat(factor, shape.count.into())
                    } else {
                        factor
                    };
                    next.extend(column.iter().zip(sums).map(|(part, sum)| {
                        if self.has_fma && self.lane.is_real() {
                            let fused =
                                Operation::Fused { negates_product: false, negates_addend: false };
                            return code.apply(fused, self.lane, &[*part, factor, *sum]);
                        }
                        let product = code.binary(Operation::Multiply, *part, factor);
                        code.binary(Operation::Add, *sum, product)
                    }));
                }
                next
            });
            for (place, sum) in (0..).zip(sums) {
                let offset = place / HEIGHT as i64 * c_column + place % HEIGHT as i64 * vector;
                code.write(sum, tile.addresses[2].plus(offset), Transfer::Plain);
            }
            Values::new()
        });
        code.finish(&[]);
    }
}
