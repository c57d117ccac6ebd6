//! The bit intrinsics (F2018 16.3). A count that the standard does not allow shifts every bit out.

use crate::array::Expression;
use crate::array::elemental::Method::Formula;
use crate::array::typing::{Gives, unify};
use crate::kernel::ir::Operation::{Shift, ShiftLeft, ShiftRight};
use crate::kernel::ir::{Class, Lane};
use crate::kernel::maths::formula::{Number, Operand};
use crate::types::{Category, Category::*, ElementType};

const INTEGERS: &[Category] = &[Integer, Unsigned];

/// An integer's bits in a lane that can be shifted, with zeros above them.
#[derive(Clone, Copy)]
pub(super) struct Bits<'f> {
    pub value: Number<'f>,
    /// `BIT_SIZE`.
    size: f64,
}

impl<'f> Bits<'f> {
    pub fn of(x: Number<'f>) -> Self {
        let bytes = x.lane().bytes;
        let value =
            x.convert(Lane { class: Class::Unsigned, bytes }).convert(Lane::signed(bytes.max(4)));
        Self { value, size: 8.0 * f64::from(bytes) }
    }

    fn with(self, value: impl Operand<'f>) -> Self {
        Self { value: value.like(self.value), ..self }
    }

    /// An integer of any kind, in its lane.
    fn count(self, count: Number<'f>) -> Number<'f> {
        count.clamp(-255.0, 255.0).convert(self.value.lane())
    }

    fn is_beyond(self, count: Number<'f>) -> Number<'f> {
        count.less(0.0) | !count.less(self.size)
    }

    pub fn left(self, count: Number<'f>) -> Number<'f> {
        self.value.binary(ShiftLeft, count).unless(self.is_beyond(count), 0.0)
    }

    pub fn right(self, count: Number<'f>) -> Number<'f> {
        self.value.binary(ShiftRight, count).unless(self.is_beyond(count), 0.0)
    }

    /// That many ones.
    fn low(self, count: Number<'f>) -> Number<'f> {
        !self.with(-1.0).left(count)
    }

    /// Sums of two bits, of four and of eight, and then of all bytes.
    fn population(self) -> Number<'f> {
        let (x, down) = (self.value, |x: Number<'f>, count: i8| x.unary(Shift(-count)));
        let [pairs, nibbles, bytes] = [3, 5, 17].map(|divisor| x.pattern(u128::MAX / divisor));
        let x = x - (down(x, 1) & pairs);
        let x = (x & nibbles) + (down(x, 2) & nibbles);
        self.doublings(8).fold((x + down(x, 4)) & bytes, |x, count| x + down(x, count)) & 255.0
    }

    pub fn leading_zeros(self) -> Number<'f> {
        let filled = self.doublings(1).fold(self.value, |x, count| x | x.unary(Shift(-count)));
        self.size - self.with(filled).population()
    }

    fn doublings(self, first: i8) -> impl Iterator<Item = i8> {
        let all = std::iter::successors(Some(first), |count| count.checked_mul(2));
        all.take_while(move |count| f64::from(*count) < self.size)
    }
}

/// Each row's formula has the bits of `self`, and its counts in their lane.
macro_rules! bit_functions {
    ($($method:ident $name:literal $gives:expr, |$x:ident $(, $count:ident)*| $formula:expr;)*) => {$(
        #[doc = concat!("`", $name, "(self", $(", ", stringify!($count),)* ")` of an integer.")]
        #[must_use]
        pub fn $method(&self $(, $count: impl Into<Self>)*) -> Self {
            let formula = Formula(|all| {
                let $x = Bits::of(all[0]);
                let [_ $(, $count)*] = std::array::from_fn(|place| $x.count(all[place]));
                $formula
            });
            Self::function(($name, INTEGERS, $gives), &[self], &[$(&$count.into()),*], formula)
        }
    )*};
}

macro_rules! comparisons {
    ($($method:ident $name:literal $comparison:ident),*) => {$(
        #[doc = concat!("`", $name, "(self, j)`, which takes integers as unsigned.")]
        #[must_use]
        pub fn $method(&self, j: impl Into<Self>) -> Self {
            self.unsigned($name).$comparison(j.into().unsigned($name))
        }
    )*};
}

const COUNT: Gives = Gives::Type(ElementType::INTEGER4);

impl Expression {
    bit_functions! {
        shiftl "SHIFTL" Gives::Same, |x, shift| x.left(shift);
        shiftr "SHIFTR" Gives::Same, |x, shift| x.right(shift);
        shifta "SHIFTA" Gives::Same, |x, shift| {
            let is_negative = x.right((x.size - 1.0).like(shift)).equal(1.0);
            x.right(shift).unless(is_negative, x.right(shift) | !x.low(x.size - shift))
        };
        ishft "ISHFT" Gives::Same, |x, shift| x.left(shift) | x.right(-shift);
        ishftc "ISHFTC" Gives::Same, |x, shift, size| {
            let (field, shift) = (x.with(x.value & x.low(size)), shift.unless(shift.less(0.0), shift + size));
            x.value ^ field.value | (field.left(shift) | field.right(size - shift)) & x.low(size)
        };
        ibits "IBITS" Gives::Same, |x, pos, len| x.right(pos) & x.low(len);
        ibset "IBSET" Gives::Same, |x, pos| x.value | x.with(1.0).left(pos);
        ibclr "IBCLR" Gives::Same, |x, pos| x.value & !x.with(1.0).left(pos);
        btest "BTEST" Gives::Type(ElementType::LOGICAL4), |x, pos| (x.right(pos) & 1.0).equal(1.0);
        popcnt "POPCNT" COUNT, |x| x.population();
        poppar "POPPAR" COUNT, |x| x.population() & 1.0;
        leadz "LEADZ" COUNT, |x| x.leading_zeros();
        trailz "TRAILZ" COUNT, |x| x.with((x.value - 1.0) & !x.value).population().unless(x.value.equal(0.0), x.size);
    }

    comparisons!(bge "BGE" greater_or_equal, bgt "BGT" greater, ble "BLE" less_or_equal, blt "BLT" less);

    fn unsigned(&self, name: &str) -> Self {
        let ty = unify(name, INTEGERS, &[self])
            .and_then(|_| ElementType::new(Unsigned, self.ty().kind()));
        Self::or_fault(ty.map(|ty| self.convert(ty)))
    }

    /// `DSHIFTL(self, j, shift)` of integers.
    #[must_use]
    pub fn dshiftl(&self, j: impl Into<Self>, shift: impl Into<Self>) -> Self {
        let formula = Formula(|x| {
            let (i, j) = (Bits::of(x[0]), Bits::of(x[1]));
            i.left(i.count(x[2])) | j.right(i.size - i.count(x[2]))
        });
        Self::function(
            ("DSHIFTL", INTEGERS, Gives::Same),
            &[self, &j.into()],
            &[&shift.into()],
            formula,
        )
    }

    /// `DSHIFTR(self, j, shift)` of integers.
    #[must_use]
    pub fn dshiftr(&self, j: impl Into<Self>, shift: impl Into<Self>) -> Self {
        let formula = Formula(|x| {
            let (i, j) = (Bits::of(x[0]), Bits::of(x[1]));
            i.left(i.size - i.count(x[2])) | j.right(i.count(x[2]))
        });
        Self::function(
            ("DSHIFTR", INTEGERS, Gives::Same),
            &[self, &j.into()],
            &[&shift.into()],
            formula,
        )
    }

    /// `MERGE_BITS(self, j, mask)` of integers.
    #[must_use]
    pub fn merge_bits(&self, j: impl Into<Self>, mask: impl Into<Self>) -> Self {
        let formula = Formula(|x| x[0] & x[2] | x[1] & !x[2]);
        Self::function(
            ("MERGE_BITS", INTEGERS, Gives::Same),
            &[self, &j.into(), &mask.into()],
            &[],
            formula,
        )
    }

    /// `MASKL(self, kind)`: that many ones on the left.
    #[must_use]
    pub fn maskl(&self, kind: u8) -> Self {
        Self::intrinsic("MASKL", &[self], || {
            Ok(!Self::whole(ElementType::new(Integer, kind)?, -1).shiftr(self))
        })
    }

    /// `MASKR(self, kind)`: that many ones on the right.
    #[must_use]
    pub fn maskr(&self, kind: u8) -> Self {
        Self::intrinsic("MASKR", &[self], || {
            Ok(!Self::whole(ElementType::new(Integer, kind)?, -1).shiftl(self))
        })
    }
}
