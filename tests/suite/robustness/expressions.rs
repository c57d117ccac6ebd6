//! Random array expressions.

use fortlift::Category::*;
use fortlift::*;

use super::operands::*;
use super::pool::{Pool, chance, one_of};

/// Gives a smaller tree of a type.
type Below<'b> = &'b dyn Fn(ElementType) -> Expression;

impl Pool<'_> {
    pub fn computable(&self) -> &View {
        self.view(|view| view.rank() > 0 && is_computable(view.ty()))
    }

    /// A tree of that type, over arrays that conform to `shape`.
    pub fn expression(&self, shape: &View, ty: ElementType, depth: u32) -> Expression {
        let ty = self.mostly(ty, any_type);
        let below = |ty| self.expression(shape, ty, depth - 1);
        let other = || Some(any_type()).filter(|ty| is_computable(*ty)).unwrap_or(ty);
        if depth == 0 {
            let suits = |view: &View| view.ty() == ty && (view.rank() == 0 || conform(view, shape));
            return match (fastrand::u32(..6), ty.category()) {
                (0, Logical) => fastrand::bool().into(),
                (0, Integer) => Expression::from(one_of(EXTREMES)).convert(ty),
                (0, Real | Complex) => Expression::from(one_of(&[0.0, -1.5, f64::NAN])).convert(ty),
                (2.., _) if self.items.views.iter().any(suits) => self.view(suits).into(),
                _ => self.scalar(ty).into(),
            };
        }
        let (x, compared) = (below(ty), one_of(&[shape.ty(), other()]));
        assert!(x.rank() <= MAX_RANK);
        if chance(15) {
            return self.rearranged(&x, shape, &below).convert(ty);
        }
        if chance(30) {
            return self.function(&x, ty, &below).convert(ty);
        }
        match (fastrand::u32(..14), self.mostly(ty, any_type).category()) {
            (0, _) => x.merge(below(ty), below(type_of(Logical))),
            (1, Integer | Real | Complex) => (x + below(compared)).convert(ty),
            (2, Integer | Unsigned | Logical) => x & below(ty),
            (3, Integer | Unsigned | Logical) => x | below(ty),
            (4, Integer | Unsigned | Logical) => x ^ !below(ty),
            (5, Logical) => below(compared).less(below(compared)).convert(ty),
            (6, Logical) => below(compared).less_or_equal(below(compared)).convert(ty),
            (7, Logical) => below(compared).greater(below(compared)).convert(ty),
            (8, Logical) => below(compared).greater_or_equal(below(compared)).convert(ty),
            (9, Logical) => below(compared).not_equal(below(compared)).convert(ty),
            (_, Logical) => below(compared).equal(below(compared)).convert(ty),
            (2, Real) => x.sqrt(),
            (2, Complex) => x.conjugate(),
            (5, Integer | Real) => x.abs(),
            (6, Integer | Real) => x / below(ty),
            (7, Integer | Unsigned | Real) => x.max(below(ty)),
            (8, Integer | Unsigned | Real) => x.min(below(ty)),
            (9, _) => -x,
            (10, _) => x - below(ty),
            (11, _) => x + below(ty),
            _ => x * below(ty),
        }
    }

    /// An elemental intrinsic of `x`, which has that type.
    fn function(&self, x: &Expression, ty: ElementType, below: Below) -> Expression {
        let (y, i, kind) = (below(ty), below(type_of(Integer)), type_of(Integer).kind());
        let n = Expression::from(self.index());
        #[rustfmt::skip]
        let all = match self.mostly(ty, any_type).category() {
            Real => vec![
                x.acos(), x.acosh(), x.aint(), x.anint(), x.asin(), x.asinh(), x.atan(), x.atan2(&y), x.atanh(),
                x.bessel_j0(), x.bessel_j1(), x.bessel_jn(&i), x.bessel_y0(), x.bessel_y1(), x.bessel_yn(&i),
                x.ceiling(kind), x.cmplx(&y), x.cos(), x.cosh(), x.dim(&y), x.erf(), x.erfc(), x.erfc_scaled(),
                x.exp(), x.exponent(), x.floor(kind), x.fraction(), x.gamma(), x.hypot(&y), x.log(), x.log10(),
                x.log_gamma(), x.modulo(&y), x.nearest(&y), x.nint(kind), x.out_of_range(any_type()), x.pow(&y),
                x.pow(&i), x.pow(&n), x.remainder(&y), x.rrspacing(), x.scale(&i), x.set_exponent(&i), x.sign(&y),
                x.sin(), x.sinh(), x.spacing(), x.tan(), x.tanh(),
            ],
            Complex => vec![x.abs(), x.aimag(), x.exp(), x.log(), x.pow(&y), x.pow(&n), x.sqrt(), x.tanh(), x / &y],
            Logical => vec![i.bge(&n), i.bgt(&n), i.ble(&n), i.blt(&n), i.btest(&n)],
            _ => vec![
                x.dim(&y), x.dshiftl(&y, &i), x.dshiftr(&y, &n), x.ibclr(&i), x.ibits(&i, &n), x.ibset(&n),
                x.ishft(&i), x.ishftc(&i, &n), x.leadz(), x.maskl(kind), x.maskr(kind), x.merge_bits(&y, x),
                x.modulo(&y), x.popcnt(), x.poppar(), x.pow(&y), x.pow(&n), x.remainder(&y), x.shifta(&i),
                x.shiftl(&n), x.shiftr(&i), x.sign(&y), x.trailz(),
            ],
        };
        one_of(&all)
    }

    /// What moves or combines the elements of `x`. It mostly conforms to `shape`.
    fn rearranged(&self, x: &Expression, shape: &View, below: Below) -> Expression {
        let dim = self.mostly(fastrand::usize(1..=x.rank().max(1)), any_rank);
        let (n, mask, extent) = (self.index(), below(type_of(Logical)), x.size(dim));
        let (fold, ..) = self.fold(shape);
        match fastrand::u32(..11) {
            0 => x.cshift(n, dim),
            1 => x.eoshift(n, self.scalar(shape.ty()), dim),
            2 => x.subscript(dim, Expression::indices(extent)),
            3 => x.reshape(shape.shape()),
            4 => x.transpose().transpose(),
            5 => x.sum_prefix(dim),
            6 => x.pack(&mask).unpack(&mask, x),
            7 => x.matmul(x.transpose()).matmul(x),
            8 => x.reduce(fold, chance(40).then_some(&mask)),
            9 => x.reduce_along(fold, dim, chance(40).then_some(&mask)).spread(dim, extent),
            _ => x + x.reduce_along(one_of(&[Fold::Maxloc, fold]), dim, None).broadcast(dim),
        }
    }

    /// A fold, its value and its mask.
    pub fn fold(&self, array: &View) -> (Fold, Expression, Option<Expression>) {
        use Fold::*;
        let folds: &[_] = match self.mostly(array.ty(), any_type).category() {
            Logical => &[Count, All, Any, Parity],
            Real => &[Sum, Product, Maxval, Minval, Norm2],
            Complex => &[Sum, Product],
            _ => &[Sum, Product, Maxval, Minval, Iall, Iany, Iparity],
        };
        let tree = |ty| self.expression(array, ty, fastrand::u32(..3));
        (one_of(folds), tree(array.ty()), chance(40).then(|| tree(type_of(Logical))))
    }
}

fn is_computable(ty: ElementType) -> bool {
    match ty.category() {
        Real | Complex => matches!(ty.kind(), 4 | 8),
        category => matches!(category, Integer | Unsigned | Logical),
    }
}
