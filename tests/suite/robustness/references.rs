//! The operations that are built in steps: intrinsics, I/O statements and expressions.

use fortlift::Category::*;
use fortlift::*;

use super::operands::*;
use super::pool::{Made, Pool, boxed, chance, one_of};

type Emitted = Result<Box<dyn Made>>;

/// The last steps of an intrinsic, which depend on its result.
pub trait Finish {
    fn finish(self, dim: Option<Index>) -> Emitted;
}

impl Finish for Intrinsic<'_, '_, '_, Scalar> {
    fn finish(self, dim: Option<Index>) -> Emitted {
        match dim.is_some() || chance(30) {
            true => self.temporary().finish(dim),
            false => boxed(self.emit()),
        }
    }
}

impl Finish for Intrinsic<'_, '_, '_, Temporary> {
    fn finish(self, dim: Option<Index>) -> Emitted {
        match dim {
            Some(dim) => self.dim(dim).finish(None),
            None if chance(15) => boxed(self.scalar().emit()),
            None => boxed(self.emit()),
        }
    }
}

impl Finish for Intrinsic<'_, '_, '_, ()> {
    fn finish(self, dim: Option<Index>) -> Emitted {
        match dim {
            Some(dim) => self.dim(dim).finish(None),
            None => boxed(self.emit()),
        }
    }
}

impl Pool<'_> {
    /// Emits `start(array)` with some of these optional arguments, and seldom with others.
    pub fn intrinsic<'e, 'a: 'e, 'f: 'a, R>(
        &'e self,
        array: &'e View,
        options: &str,
        start: impl FnOnce(&'e View) -> Intrinsic<'e, 'a, 'f, R>,
    ) -> Emitted
    where
        Intrinsic<'e, 'a, 'f, R>: Finish,
    {
        let wanted = |option: &str| {
            if options.contains(option) { chance(45) } else { self.errs() && chance(10) }
        };
        let (ty, rank) = (array.ty(), array.rank());
        let mut it = start(array);
        let all = "mask kind back pad vector boundary identity ordered quiet order size route";
        for option in all.split(' ').filter(|option| wanted(option)) {
            it = match option {
                "mask" if chance(70) => it.mask(self.mask(array)),
                "mask" => it.mask(self.truth()),
                "kind" => it.kind(self.mostly(type_of(Integer).kind(), || fastrand::u8(..))),
                "back" => it.back(self.truth()),
                "pad" => it.pad(self.actual(ty, 1)),
                "vector" => it.vector(self.actual(ty, 1)),
                "boundary" => it.boundary(self.actual(ty, one_of(&[0, rank.saturating_sub(1)]))),
                "identity" => it.identity(self.actual(ty, 0)),
                "ordered" => it.ordered(self.truth()),
                "quiet" => it.quiet(self.truth()),
                "order" => it.order(self.list(2, |position| self.near(2 - position as i64))),
                "size" => it.size(self.index()),
                _ => it.route(one_of(&[Route::Runtime, Route::Kernel])),
            };
        }
        it.finish(wanted("dim").then(|| self.dim(rank)))
    }

    /// A string that goes with this one, as an elemental intrinsic's other argument.
    pub fn other_string(&self, string: &View) -> Actual<'_> {
        self.actual(string.ty(), one_of(&[0, string.rank()]))
    }

    pub fn unit(&self) -> Actual<'_> {
        one_of(&[Actual::Absent, self.actual(type_of(Integer), 0), self.of(Character).into()])
    }

    pub fn transfer<'e>(&'e self, mut statement: IoStatement<'e, '_, '_, ()>) -> Emitted {
        for _ in 0..fastrand::u32(..5) {
            statement = match fastrand::u32(..8) {
                0 | 1 => statement.format(self.actual(ElementType::CHARACTER1, one_of(&[0, 1]))),
                2 => statement.advance(fastrand::bool()),
                3 => statement.iomsg(self.message()),
                _ => statement.item(self.actual(self.ty(), self.rank())),
            };
        }
        if chance(50) { boxed(statement.iostat().emit()) } else { boxed(statement.emit()) }
    }

    pub fn allocation(&self, f: &mut Emitter) -> Emitted {
        let object = self.changeable();
        let (ty, rank) = (object.element().ty(), object.rank().unwrap_or(0));
        let mut it = f.allocate(&object);
        if rank > 0 && chance(80) || self.errs() {
            it = it.shape(self.bounds(rank));
        }
        for _ in 0..self.mostly(1, || 2) {
            it = match fastrand::u32(..6) {
                0 => it.type_spec(self.element(one_of(&[ty, self.ty()]))),
                1 => it.source(self.actual(ty, 0)),
                2 => it.source(self.object_for(&object)),
                3 => it.mold(self.object_for(&object)),
                _ => it,
            };
        }
        if chance(50) { boxed(it.emit_with_stat(self.errmsg())) } else { boxed(it.emit()) }
    }

    pub fn deallocation(&self, it: Deallocation) -> Emitted {
        if chance(50) { boxed(it.emit_with_stat(self.errmsg())) } else { boxed(it.emit()) }
    }

    fn errmsg(&self) -> Option<&View> {
        chance(50).then(|| self.message())
    }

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
