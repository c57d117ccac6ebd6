//! One use of an intrinsic, and the function that makes it on whatever arrays it is given.

use fastrand::Rng;
use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value, types};
use fortlift::{
    Actual, CValue, Category, Dimension, ElementType, Emitter, Index, Result, Route, View,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Name {
    Sum,
    Product,
    Maxval,
    Minval,
    Maxloc,
    Minloc,
    Findloc,
    Count,
    All,
    Any,
    Parity,
    Iall,
    Iany,
    Iparity,
    Norm2,
    DotProduct,
}

use Name::*;

/// How an optional argument is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Given<T> {
    No,
    Constant(T),
    AtRunTime,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub name: Name,
    pub ty: ElementType,
    /// Of `FINDLOC`'s value, or `DOT_PRODUCT`'s second vector.
    pub other: ElementType,
    pub rank: usize,
    /// The mask's type and rank.
    pub mask: Option<(ElementType, usize)>,
    pub dim: Given<usize>,
    pub back: Given<bool>,
    pub kind: u8,
    /// The arrays are contiguous and have this shape, as constants.
    pub shape: Option<Vec<usize>>,
}

pub fn of_kinds(category: Category, kinds: &[u8]) -> Vec<ElementType> {
    kinds.iter().map(|kind| ElementType::new(category, *kind).unwrap()).collect()
}

pub fn logicals() -> Vec<ElementType> {
    of_kinds(Category::Logical, &[1, 2, 4, 8])
}

impl Name {
    const ALL: [Self; 16] = [
        Sum, Product, Maxval, Minval, Maxloc, Minloc, Findloc, Count, All, Any, Parity, Iall, Iany,
        Iparity, Norm2, DotProduct,
    ];

    fn types(self) -> Vec<ElementType> {
        let integers = of_kinds(Category::Integer, &[1, 2, 4, 8, 16]);
        let unsigned = of_kinds(Category::Unsigned, &[1, 8]);
        let [reals, complex] = [Category::Real, Category::Complex].map(|of| of_kinds(of, &[4, 8]));
        match self {
            Sum | Product => [integers, reals, complex].concat(),
            Maxval | Minval | Maxloc | Minloc => [integers, unsigned, reals].concat(),
            Findloc | DotProduct => [integers, reals, complex, logicals()].concat(),
            Count | All | Any | Parity => logicals(),
            Iall | Iany | Iparity => integers,
            Norm2 => reals,
        }
    }

    pub fn is_location(self) -> bool {
        matches!(self, Maxloc | Minloc | Findloc)
    }

    pub fn takes_mask(self) -> bool {
        !matches!(self, Count | All | Any | Parity | Norm2 | DotProduct)
    }
}

impl Spec {
    /// Of a vector, with no optional argument.
    pub fn plain(name: Name, ty: ElementType) -> Self {
        let (mask, dim, back, shape) = (None, Given::No, Given::No, None);
        Self { name, ty, other: ty, rank: 1, mask, dim, back, kind: 4, shape }
    }

    /// Each intrinsic on each type that it takes.
    pub fn all() -> impl Iterator<Item = Self> {
        Name::ALL
            .into_iter()
            .flat_map(|name| name.types().into_iter().map(move |ty| Self::plain(name, ty)))
    }

    /// The same intrinsic and type, with any rank and optional arguments.
    pub fn varied(mut self, rng: &mut Rng) -> Self {
        if matches!(self.name, Findloc | DotProduct) && rng.bool() {
            let mixes = |other: &ElementType| match (self.ty.category(), other.category()) {
                (a, b) if a == b => true,
                (Category::Logical, _) | (_, Category::Logical) => false,
                _ => self.ty.kind().max(other.kind()) < 16,
            };
            self.other = rng
                .choice(self.name.types().into_iter().filter(mixes).collect::<Vec<_>>())
                .unwrap();
        }
        if self.name != DotProduct {
            self.rank = [1, 2, 2, 2, 3, 3, 4, 7][rng.usize(..8)];
            let dim = Given::Constant(rng.usize(1..=self.rank));
            self.dim = [Given::No, Given::No, dim, dim, Given::AtRunTime][rng.usize(..5)];
        }
        if self.name.takes_mask() && rng.bool() {
            self.mask =
                Some((logicals()[rng.usize(..4)], if rng.u8(..5) == 0 { 0 } else { self.rank }));
        }
        if self.name.is_location() {
            self.back = [Given::No, Given::Constant(true), Given::AtRunTime][rng.usize(..3)];
        }
        self.kind = 1 << rng.u8(..5);
        if rng.u8(..5) == 0 && self.rank < 4 {
            let longest = [20, 5, 3][self.rank - 1];
            self.shape = Some((0..self.rank).map(|_| rng.usize(..=longest)).collect());
        }
        self
    }

    pub fn result_type(&self) -> ElementType {
        let (a, b) = (self.ty, self.other);
        let (category, kind) = match (self.name, a.category(), b.category()) {
            (Maxloc | Minloc | Findloc | Count, ..) => (Category::Integer, self.kind),
            (DotProduct, x, y) if x == y => (x, a.kind().max(b.kind())),
            (DotProduct, Category::Integer, _) => return b,
            (DotProduct, _, Category::Integer) => return a,
            (DotProduct, ..) => (Category::Complex, a.kind().max(b.kind())),
            _ => return a,
        };
        ElementType::new(category, kind).unwrap()
    }

    /// The types and ranks of the array, the second operand and the mask.
    pub fn operands(&self) -> [(ElementType, usize); 3] {
        let second = (self.other, usize::from(self.name == DotProduct));
        [(self.ty, self.rank), second, self.mask.unwrap_or((ElementType::LOGICAL1, 0))]
    }

    /// `(header, result)`: the header is what `Case::header` gives.
    pub fn prototype() -> Prototype {
        Prototype::new([CType::Pointer, CType::Pointer])
    }

    pub fn emit(
        &self,
        f: &mut Emitter,
        arguments: &[CValue],
        route: Route,
    ) -> Result<Option<CValue>> {
        let mut header = Header { address: arguments[0].scalar()?, offset: 0 };
        let (dim, back) = (header.next(f), header.next(f));
        let mut views = Vec::new();
        for (ty, rank) in self.operands() {
            views.push(header.view(f, ty, rank, self.shape.as_deref())?);
        }
        let (array, value) =
            (&views[0], (views[1].rank() == 0).then(|| f.get(&views[1])).transpose()?);
        let back = fortlift::Scalar::new(ElementType::LOGICAL8, back);
        let mut call = match self.name {
            Sum => f.sum(array).temporary(),
            Product => f.product(array).temporary(),
            Maxval => f.maxval(array).temporary(),
            Minval => f.minval(array).temporary(),
            Maxloc => f.maxloc(array).kind(self.kind),
            Minloc => f.minloc(array).kind(self.kind),
            Findloc => f.findloc(array, value.map_or(Actual::Absent, Actual::from)).kind(self.kind),
            Count => f.count(array).kind(self.kind).temporary(),
            All => f.all(array).temporary(),
            Any => f.any(array).temporary(),
            Parity => f.parity(array).temporary(),
            Iall => f.iall(array).temporary(),
            Iany => f.iany(array).temporary(),
            Iparity => f.iparity(array).temporary(),
            Norm2 => f.norm2(array).temporary(),
            DotProduct => f.dot_product(array, &views[1]).temporary(),
        };
        if self.mask.is_some() {
            call = call.mask(&views[2]);
        }
        call = match self.dim {
            Given::No => call,
            Given::Constant(dim) => call.dim(dim as i64),
            Given::AtRunTime => call.dim(dim),
        };
        call = match self.back {
            Given::No => call,
            Given::Constant(back) => call.back(back),
            Given::AtRunTime => call.back(back),
        };
        let result = call.route(route).emit()?;
        assert_eq!(result.ty(), self.result_type(), "{self:?}");
        let (size, each) = (f.size(&result)?, result.element_size());
        let (size, each, from) = (f.value(size)?, f.value(each)?, f.address(&result)?);
        let bytes = f.ins().imul(size, each);
        let copy = Prototype::new([CType::Pointer, CType::Pointer, CType::Usize]);
        f.call("memcpy", &f.codegen().plan(&copy)?, &[arguments[1], from.into(), bytes.into()])?;
        f.free(result).map(|()| None)
    }
}

/// Reads 64-bit words in turn.
pub struct Header {
    pub address: Value,
    pub offset: i32,
}

impl Header {
    fn next(&mut self, f: &mut Emitter) -> Value {
        self.offset += 8;
        f.ins().load(types::I64, MemFlagsData::trusted(), self.address, self.offset - 8)
    }

    /// From an offset from the header, and an extent and a stride for each dimension.
    pub fn view(
        &mut self,
        f: &mut Emitter,
        ty: ElementType,
        rank: usize,
        shape: Option<&[usize]>,
    ) -> Result<View> {
        let offset = self.next(f);
        let base = f.ins().iadd(self.address, offset);
        let mut dimension = |lower: i64| Dimension {
            lower_bound: lower.into(),
            extent: self.next(f).into(),
            stride: self.next(f).into(),
        };
        let dimensions: Vec<_> = (-1..).take(rank).map(&mut dimension).collect();
        match shape {
            Some(shape) => f.embox(base, ty, shape[..rank].iter().map(|n| Index::from(*n as i64))),
            None => f.embox_strided(base, ty, &dimensions),
        }
    }
}
