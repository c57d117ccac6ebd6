//! Operands that usually suit their place. Choosing one emits nothing.

use fortlift::Category::*;
use fortlift::abi::{CType, CallPlan, Convention, Float, Prototype, StructType};
use fortlift::cranelift_codegen::ir::{Type, Value, types};
use fortlift::table::{Entry, Role};
use fortlift::*;

use super::pool::{Pool, chance, one_of};

pub const EXTREMES: &[i64] = &[
    i64::MIN,
    i64::MIN + 1,
    i64::MAX,
    i64::MAX - 1,
    i64::MAX / 8,
    i32::MIN as i64,
    i32::MAX as i64,
    1 << 31,
    1 << 32,
    1 << 62,
    0,
    -1,
    16,
];

pub const NUMERIC: &[Category] = &[Integer, Unsigned, Real, Complex];
pub const ORDERED: &[Category] = &[Integer, Unsigned, Real, Character];
pub const BITS: &[Category] = &[Integer, Unsigned];

pub fn any_type() -> ElementType {
    let categories =
        [Integer, Integer, Real, Real, Complex, Unsigned, Logical, Character, Derived, Unlimited];
    type_of(one_of(&categories))
}

pub fn type_of(category: Category) -> ElementType {
    let kind = || one_of(&[0, 1, 2, 3, 4, 4, 8, 8, 10, 16]);
    std::iter::repeat_with(kind).find_map(|kind| ElementType::new(category, kind).ok()).unwrap()
}

pub fn any_rank() -> usize {
    one_of(&[0, 1, 1, 2, 3, 14, 15, 16, usize::MAX])
}

pub fn any_attribute() -> Attribute {
    one_of(&[Attribute::Other, Attribute::Pointer, Attribute::Allocatable])
}

pub fn any_intent() -> Intent {
    one_of(&[Intent::In, Intent::Out, Intent::InOut])
}

pub fn any_text() -> &'static str {
    one_of(&["", "a", "(A, *(F6.2))", "100% {} \u{1}", "a\0b", "größe", "real"])
}

pub fn any_struct(depth: u32) -> StructType {
    let field = |_| {
        let counts: &[_] =
            if chance(3) { &[1 << 12, 1 << 20, 1 << 26] } else { &[1, 1, 1, 2, 3, 40] };
        (any_c_type(depth + 1), one_of(counts))
    };
    let fields = StructType::new((0..fastrand::u32(1..4)).map(field));
    fields.and_then(|fields| fields.aligned(one_of(&[1, 1, 1, 8, 16]))).unwrap()
}

fn any_c_type(depth: u32) -> CType {
    use {CType::*, fortlift::abi::Float::*};
    let float = one_of(&[F32, F32, F32, F64, F64, F64, F16, F80, F128, LongDouble]);
    match fastrand::u32(..8) {
        0 | 1 if depth < 2 => any_struct(depth).into(),
        2 | 3 => Float(float),
        4 => Complex(float),
        _ => one_of(&[Bool, I8, I16, I32, I64, I128, U8, U32, Usize, Pointer, Character]),
    }
}

/// A plan of either convention. Half of them can take a host link.
pub fn any_plan(target: &Target) -> CallPlan {
    loop {
        let parameters = (0..one_of(&[0, 1, 2, 3, 4, 12])).map(|_| any_c_type(0));
        let prototype = Prototype::new(parameters.chain(chance(50).then_some(CType::Pointer)))
            .returning(chance(75).then(|| any_c_type(0)));
        let convention = one_of(&[Convention::C, Convention::Flang]);
        if let Ok(plan) = CallPlan::new(target, convention, &prototype) {
            return plan;
        }
    }
}

pub fn is_in(view: &View, categories: &[Category]) -> bool {
    categories.contains(&view.ty().category())
}

pub fn conform(a: &View, b: &View) -> bool {
    let agree = |(a, b): (Index, Index)| a.constant().zip(b.constant()).is_none_or(|(a, b)| a == b);
    a.rank() == b.rank() && a.shape().zip(b.shape()).all(agree)
}

impl Pool<'_> {
    pub fn target(&self) -> &Target {
        self.codegen.target()
    }

    pub fn value(&self, ty: Type) -> Value {
        self.pick(|it| &it.values, |(_, actual)| *actual == ty).0
    }

    pub fn address(&self) -> Value {
        self.value(self.target().pointer_type())
    }

    /// Usually this number, or one that is not known yet.
    pub fn near(&self, number: i64) -> Index {
        match () {
            _ if chance(self.extreme) => one_of(EXTREMES).into(),
            _ if chance(70) => number.into(),
            _ => self.pick(|it| &it.values, |(_, ty)| ty.is_int()).0.into(),
        }
    }

    pub fn index(&self) -> Index {
        self.near(fastrand::i64(1..4))
    }

    pub fn dim(&self, rank: usize) -> Index {
        self.near(fastrand::i64(1..=rank.max(1) as i64))
    }

    /// Usually `count` items, but maybe no end of them.
    pub fn list<T>(&self, count: usize, item: impl FnMut(usize) -> T) -> impl Iterator<Item = T> {
        (0..self.mostly(count, any_rank)).map(item)
    }

    pub fn rank(&self) -> usize {
        self.mostly(one_of(&[self.rank, self.rank, 0, 1, 2]), any_rank)
    }

    pub fn bounds(&self, rank: usize) -> impl Iterator<Item = Bounds> {
        self.list(rank, move |position| match fastrand::u32(..12) {
            0 if position + 1 == rank || self.errs() => Bounds::assumed_size(self.index()),
            1..4 => Bounds::new(self.near(0), self.index()),
            4..6 => Bounds::with_extent(self.near(-1), self.index()),
            _ => self.index().into(),
        })
    }

    pub fn subscript(&self, view: &View, position: usize) -> Index {
        let lower = view.dimensions().get(position).and_then(|it| it.lower_bound.constant());
        self.near(lower.unwrap_or(1))
    }

    pub fn subscripts(&self, view: &View) -> impl Iterator<Item = Subscript> {
        self.list(view.rank(), move |position| {
            let subscript = || self.subscript(view, position);
            match fastrand::u32(..4) {
                0 => subscript().into(),
                1 => Subscript::triplet(subscript(), subscript(), self.near(one_of(&[1, -1, 2]))),
                2 if chance(50) => {
                    let [first, last] = [(); 2].map(|()| chance(50).then(subscript));
                    Subscript::open_triplet(first, last, self.near(one_of(&[1, -1, 2])))
                }
                _ => Subscript::ALL,
            }
        })
    }

    pub fn ty(&self) -> ElementType {
        if chance(70) { self.ty } else { any_type() }
    }

    pub fn element(&self, ty: ElementType) -> Element {
        let element = match self.mostly(ty.category(), || any_type().category()) {
            Character => Element::character(ty, self.near(8)),
            Derived => Element::derived(self.near(24), chance(70).then(|| self.address())),
            _ => ty.into(),
        };
        let extends = ty == ElementType::DERIVED && chance(30) || self.errs();
        if extends { element.polymorphic() } else { element }
    }

    /// An element whose length may be left to a descriptor.
    pub fn declared(&self, ty: ElementType) -> Element {
        if chance(30) { ty.into() } else { self.element(ty) }
    }

    pub fn view(&self, suits: impl Fn(&View) -> bool) -> &View {
        self.pick(|it| &it.views, suits)
    }

    pub fn any_view(&self) -> &View {
        self.view(|_| true)
    }

    pub fn of(&self, category: Category) -> &View {
        self.view(|view| is_in(view, &[category]))
    }

    pub fn array(&self) -> &View {
        self.view(|view| view.rank() > 0)
    }

    pub fn array_of(&self, categories: &[Category]) -> &View {
        self.view(|view| view.rank() > 0 && is_in(view, categories))
    }

    pub fn like(&self, other: &View, rank: usize) -> &View {
        self.view(|view| view.ty() == other.ty() && view.rank() == rank)
    }

    pub fn mask(&self, array: &View) -> &View {
        self.view(|mask| is_in(mask, &[Logical]) && conform(mask, array))
    }

    pub fn message(&self) -> &View {
        self.view(|view| view.ty() == ElementType::CHARACTER1 && view.rank() == 0)
    }

    pub fn descriptor(&self, suits: impl Fn(&Descriptor) -> bool) -> Descriptor {
        let made_up = || Descriptor::new(self.address(), self.declared(self.ty()), self.rank());
        self.mostly(*self.pick(|it| &it.descriptors, suits), || {
            made_up().with_attribute(any_attribute())
        })
    }

    pub fn any_descriptor(&self) -> Descriptor {
        self.descriptor(|_| true)
    }

    pub fn with(&self, attribute: Attribute) -> Descriptor {
        self.descriptor(|it| it.attribute() == attribute)
    }

    pub fn changeable(&self) -> Descriptor {
        self.with(one_of(&[Attribute::Pointer, Attribute::Allocatable]))
    }

    pub fn scalar(&self, ty: ElementType) -> Scalar {
        match ty.c_type().map(|ty| self.c_parts(&ty)) {
            _ if chance(20) => *self.pick(|it| &it.scalars, |scalar| scalar.ty() == ty),
            Ok(CValue::Pair(real, imaginary)) => Scalar::complex(ty, real, imaginary),
            Ok(CValue::Scalar(value)) => Scalar::new(ty, value),
            _ => Scalar::new(ty, self.address()),
        }
    }

    /// Data of that type and rank, in any of the forms that it can take.
    pub fn actual(&self, ty: ElementType, rank: usize) -> Actual<'_> {
        let (ty, rank) = self.mostly((ty, rank), || (any_type(), any_rank()));
        match (fastrand::u32(..4), ty.category()) {
            _ if self.errs() => one_of(&[
                Actual::Absent,
                true.into(),
                f32::NAN.into(),
                0.5.into(),
                self.any_descriptor().into(),
                self.c_value(&any_c_type(0)).into(),
            ]),
            (0, Integer | Unsigned) if rank == 0 => self.near(1).into(),
            (0, Logical) if rank == 0 => fastrand::bool().into(),
            (0, _) if rank == 0 && ty == ElementType::REAL4 => fastrand::f32().into(),
            (0, _) if rank == 0 && ty == ElementType::REAL8 => fastrand::f64().into(),
            (0 | 1, Character) if rank == 0 => any_text().into(),
            (0..3, _) if rank == 0 && ty.c_type().is_ok() => self.scalar(ty).into(),
            _ => self.view(|view| view.ty() == ty && view.rank() == rank).into(),
        }
    }

    /// Data that a descriptor so declared can stand for.
    pub fn object_for(&self, declared: &Descriptor) -> Actual<'_> {
        let (ty, rank) = (declared.element().ty(), declared.rank());
        let ty = if ty == ElementType::UNLIMITED { self.ty() } else { ty };
        match chance(30) {
            true => self.descriptor(|it| it.element().ty() == ty && it.rank() == rank).into(),
            false => self.actual(ty, rank.unwrap_or(0)),
        }
    }

    pub fn truth(&self) -> Actual<'_> {
        self.actual(type_of(Logical), 0)
    }

    pub fn string(&self) -> Actual<'_> {
        self.actual(ElementType::CHARACTER1, 0)
    }

    pub fn plan(&self) -> CallPlan {
        let elsewhere = || one_of(&["x86_64-pc-windows-gnu", "i686-unknown-linux-gnu"]).parse();
        any_plan(
            &self.mostly(self.target().clone(), || Target::new(&elsewhere().unwrap()).unwrap()),
        )
    }

    /// A function, and the plan to call it by.
    pub fn callee(&self) -> (Callee<'static>, CallPlan) {
        let names =
            ["outside", "malloc", "variable", "fortlift_report", "fortlift.report", "", "\0"];
        match fastrand::u32(..3) {
            0 => (self.mostly("outside", || one_of(&names)).into(), self.plan()),
            1 => (self.address().into(), self.plan()),
            _ => {
                let (id, plan) = self.pick(|it| &it.functions, |_| true);
                ((*id).into(), self.mostly(plan.clone(), || self.plan()))
            }
        }
    }

    fn c_parts(&self, ty: &CType) -> CValue {
        let size = self.target().layout(ty).map_or(8, |layout| layout.size) as u16;
        let integer = |size| self.value(Type::int_with_byte_size(size).unwrap_or(types::I128));
        let real = |float, size| match (float, size) {
            (Float::F80, _) => integer(size),
            (_, 2) => self.value(types::F16),
            (_, 4) => self.value(types::F32),
            (_, 8) => self.value(types::F64),
            _ => self.value(types::F128),
        };
        match *ty {
            CType::Struct(_) => CValue::Memory(self.address()),
            CType::Character => CValue::Pair(self.address(), self.address()),
            CType::Complex(float) => CValue::Pair(real(float, size / 2), real(float, size / 2)),
            CType::Float(float) => real(float, size).into(),
            _ => integer(size).into(),
        }
    }

    pub fn c_value(&self, ty: &CType) -> CValue {
        if chance(20) { CValue::Memory(self.address()) } else { self.c_parts(ty) }
    }

    pub fn arguments(&self, plan: &CallPlan, has_link: bool) -> Vec<CValue> {
        let prototype = plan.prototype();
        let buffer = prototype.result().filter(|ty| **ty == CType::Character);
        let types = buffer.into_iter().chain(prototype.parameters());
        let mut arguments: Vec<_> = types.map(|ty| self.c_value(ty)).collect();
        arguments.truncate(arguments.len().saturating_sub((has_link != self.errs()).into()));
        arguments
    }

    pub fn entry(&self) -> Entry {
        let runtime = table::Runtime::new(self.mostly(22, || 19)).unwrap();
        one_of(&runtime.entries().collect::<Vec<_>>())
    }

    pub fn actuals(&self, entry: &Entry) -> Vec<Actual<'_>> {
        let actual = |role: &Role| match role {
            Role::SourceFile | Role::SourceLine | Role::ResultPointer(_) => None,
            _ if self.errs() => Some(self.actual(any_type(), 0)),
            Role::Value(ty) => Some(self.c_value(ty).into()),
            Role::Descriptor => Some(self.actual(self.ty(), self.rank())),
            Role::MutableDescriptor => Some(self.any_descriptor().into()),
            _ => Some(Actual::Absent),
        };
        entry.parameters().iter().filter_map(|parameter| actual(parameter.role())).collect()
    }
}
