//! The operations that are built in steps: intrinsics, I/O statements and allocations.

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
}
