//! Random chains of reboxes. A chain is a form whose numbers are left open; `fortran`, `emit` and
//! `model` each walk it, and take those numbers in the same order.

use fastrand::Rng;
use fortlift::{Category, ElementType, LowerBounds, MAX_RANK};

/// A dynamic type. `B`, `T` and `U`, which extends `T`, are declared in `types.f90`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Intrinsic(ElementType),
    B,
    T,
    U,
}

/// How an entity is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Exact,
    /// `CLASS(t)`.
    T,
    /// `CLASS(*)`.
    Star,
}

#[derive(Clone, Copy, Debug)]
pub struct Entity {
    pub ty: Type,
    pub class: Class,
    pub rank: usize,
}

/// An explicit-shape or assumed-size array, then one pointer for each step, each into the last.
#[derive(Clone, Debug)]
pub struct Chain {
    pub array: Entity,
    pub assumed_size: bool,
    pub steps: Vec<Step>,
}

/// `pointer(binding) => source(subscripts)part`.
#[derive(Clone, Debug)]
pub struct Step {
    /// The type that `SELECT TYPE` first narrows the source to.
    pub narrowed: Option<Type>,
    pub source_is_pointer: bool,
    pub subscripts: Option<Vec<Subscript>>,
    pub part: Option<Part>,
    /// What stands right of the arrow.
    pub target: Entity,
    pub binding: Binding,
    pub pointer: Entity,
    pub passed: Option<Passed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subscript {
    Scalar,
    All,
    Range,
    Triplet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Component(&'static Component),
    Substring,
    Real,
    Imaginary,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Component {
    of: Type,
    pub path: &'static str,
    pub offset: i64,
    /// The bounds, if it is an array, of which one element is taken.
    pub bounds: Option<(i64, i64)>,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Plain,
    LowerBounds,
    Remap,
}

/// Another descriptor that a step makes, for an actual argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    /// The target, to a dummy of its own type.
    Target,
    /// The target, to a `BIND(C)` procedure.
    BindC,
    /// The pointer, to an assumed-rank pointer that is then passed on.
    Relayed(LowerBounds),
}

/// The length of the character component.
pub const COMPONENT_LENGTH: i64 = 5;

const COMPONENTS: &[Component] = {
    use {ElementType as E, Type::*};
    const fn of(of: Type, path: &'static str, offset: i64, ty: Type) -> Component {
        Component { of, path, offset, bounds: None, ty }
    }
    &[
        of(B, "%k", 0, Intrinsic(E::INTEGER2)),
        Component { bounds: Some((1, 3)), ..of(B, "%z", 4, Intrinsic(E::COMPLEX4)) },
        of(T, "%i", 0, Intrinsic(E::INTEGER4)),
        of(T, "%b", 4, B),
        Component { bounds: Some((1, 3)), ..of(T, "%b%z", 8, Intrinsic(E::COMPLEX4)) },
        of(T, "%c", 32, Intrinsic(E::CHARACTER1)),
        Component { bounds: Some((-1, 1)), ..of(T, "%r", 40, Intrinsic(E::REAL8)) },
        of(U, "%t", 0, T),
        of(U, "%b%k", 4, Intrinsic(E::INTEGER2)),
        of(U, "%w", 64, Intrinsic(E::COMPLEX8)),
    ]
};

pub fn intrinsic_types() -> impl Iterator<Item = ElementType> {
    use Category::*;
    let categories = [Integer, Unsigned, Logical, Real, Complex, Character].into_iter();
    categories.flat_map(|it| (1..=16).filter_map(move |kind| ElementType::new(it, kind).ok()))
}

impl Type {
    pub fn intrinsic(self) -> Option<ElementType> {
        match self {
            Self::Intrinsic(ty) => Some(ty),
            _ => None,
        }
    }

    pub fn is(self, category: Category) -> bool {
        self.intrinsic().is_some_and(|ty| ty.category() == category)
    }

    pub fn is_interoperable(self) -> bool {
        use ElementType as E;
        let types = [E::INTEGER2, E::INTEGER4, E::REAL4, E::REAL8, E::COMPLEX8, E::CHARACTER1];
        self.intrinsic().is_some_and(|ty| types.contains(&ty))
    }

    /// In bytes; of a character type, one character's.
    pub fn size(self) -> i64 {
        let Self::Intrinsic(ty) = self else {
            return [28, 64, 80][self.number()];
        };
        let part = [(3, 2), (10, 16)].iter().find(|(kind, _)| *kind == ty.kind());
        part.map_or(ty.kind().into(), |it| it.1) * if self.is(Category::Complex) { 2 } else { 1 }
    }

    /// The position of a derived type among the three.
    pub fn number(self) -> usize {
        [Self::B, Self::T, Self::U].iter().position(|ty| *ty == self).expect("a derived type")
    }
}

impl Step {
    /// Flang 22 gives a `CLASS(*)` pointer to a whole array of intrinsic type the lower bounds 1.
    pub fn flang_drops_bounds(&self) -> bool {
        (self.subscripts.is_none() && self.part.is_none() && self.binding == Binding::Plain)
            && (self.target.class, self.pointer.class) == (Class::Exact, Class::Star)
            && self.target.ty.intrinsic().is_some()
    }
}

/// Chains that go through all the types that `wanted` accepts, and through every rank.
pub fn chains(seed: u64, count: usize, wanted: impl Fn(ElementType) -> bool) -> Vec<Chain> {
    let mut types: Vec<_> =
        intrinsic_types().filter(|ty| wanted(*ty)).map(Type::Intrinsic).collect();
    types.extend([Type::B, Type::T, Type::T, Type::U, Type::U, Type::U, Type::U, Type::U]);
    types.extend([Type::Intrinsic(ElementType::CHARACTER1); 2]);
    let rng = &mut Rng::with_seed(seed);
    let chain = |number: usize| {
        let rank =
            if number.is_multiple_of(4) { number / 4 % (MAX_RANK + 1) } else { rng.usize(1..=3) };
        let array = Entity { ty: types[number % types.len()], class: Class::Exact, rank };
        let assumed_size = rank > 0 && rng.u8(..8) == 0;
        let mut steps: Vec<Step> = Vec::new();
        for _ in 0..rng.usize(1..=6) {
            let (source, first) = (steps.last().map_or(array, |it| it.pointer), steps.is_empty());
            steps.push(step(rng, source, first, first && assumed_size));
        }
        Chain { array, assumed_size, steps }
    };
    (0..count).map(chain).collect()
}

fn step(rng: &mut Rng, source: Entity, first: bool, assumed_size: bool) -> Step {
    let narrows = source.class != Class::Exact && rng.u8(..4) == 0;
    let mut target = if narrows { Entity { class: Class::Exact, ..source } } else { source };
    let part = part(rng, &mut target);
    let needs_subscripts = assumed_size || part == Some(Part::Substring);
    let subscripts = (source.rank > 0 && (needs_subscripts || rng.u8(..3) > 0)).then(|| {
        use Subscript::*;
        let forms = [Scalar, All, All, Range, Triplet, Triplet, Triplet];
        let mut list: Vec<_> = (0..source.rank).map(|_| forms[rng.usize(..forms.len())]).collect();
        if assumed_size && list[source.rank - 1] == All {
            list[source.rank - 1] = Range;
        }
        target.rank = list.iter().filter(|form| **form != Scalar).count();
        list
    });

    let mut pointer = target;
    let simply_contiguous = first && subscripts.is_none() && part.is_none();
    let binding = match rng.u8(..3) {
        _ if target.rank == 0 => Binding::Plain,
        0 => Binding::LowerBounds,
        1 if target.rank == 1 || simply_contiguous => {
            pointer.rank = rng.usize(1..=4);
            Binding::Remap
        }
        _ => Binding::Plain,
    };
    match (rng.u8(..8), target.class) {
        (0, _) => pointer.class = Class::Star,
        (1..=3, Class::Exact) if matches!(target.ty, Type::T | Type::U) => pointer.class = Class::T,
        (1..=2, Class::T) => (pointer.ty, pointer.class) = (Type::T, Class::Exact),
        _ => {}
    }
    let passed = match rng.u8(..8) {
        0 | 1 => Some(Passed::Target),
        2 if target.class == Class::Exact => Some(Passed::BindC),
        3 => rng.choice([LowerBounds::Kept, LowerBounds::Ones]).map(Passed::Relayed),
        4 if pointer.class == Class::Exact => Some(Passed::Relayed(LowerBounds::Zeros)),
        _ => None,
    };
    Step {
        narrowed: narrows.then_some(source.ty),
        source_is_pointer: !first && !narrows,
        subscripts,
        part,
        target,
        binding,
        pointer,
        passed,
    }
}

fn part(rng: &mut Rng, entity: &mut Entity) -> Option<Part> {
    let declared = match entity.class {
        _ if rng.u8(..5) > 1 => return None,
        Class::Exact => entity.ty,
        Class::T => Type::T,
        Class::Star => return None,
    };
    let (part, ty) = match declared {
        _ if declared.is(Category::Character) => (Part::Substring, declared),
        Type::Intrinsic(ty) if ty.category() == Category::Complex => {
            let real = ElementType::new(Category::Real, ty.kind()).ok()?;
            (rng.choice([Part::Real, Part::Imaginary])?, Type::Intrinsic(real))
        }
        _ => {
            let own: Vec<_> = COMPONENTS.iter().filter(|it| it.of == declared).collect();
            rng.choice(own).map(|component| (Part::Component(component), component.ty))?
        }
    };
    *entity = Entity { ty, class: Class::Exact, ..*entity };
    Some(part)
}
