//! Interfaces of Fortran procedures, and actual arguments for them.

use fortlift::abi::CallPlan;
use fortlift::procedure::{Compiler, Dummy, Extent, FunctionResult, Interface, Type};
use fortlift::*;

use super::operands::*;
use super::pool::{Pool, chance, one_of};

/// The first is always an integer scalar, for extents to depend on.
pub const NAMES: [&str; 4] = ["n", "a", "b", "c"];

#[derive(Clone)]
pub struct Declaration {
    pub interface: Interface,
    needs: Vec<Need>,
    /// The type of a result that is a number or a logical value.
    pub result: Option<ElementType>,
}

/// What a dummy argument takes.
#[derive(Clone, Copy)]
enum Need {
    Data(ElementType, usize),
    Optional(ElementType, usize),
    Descriptor(Attribute),
    Code,
}

struct Declarer<'d> {
    ty: ElementType,
    rank: usize,
    index: &'d dyn Fn() -> Index,
}

/// For a third of all functions, an interface; and the function's plan.
pub fn own_interface(target: &Target, ty: ElementType) -> (Option<Declaration>, CallPlan) {
    let index = || if chance(10) { one_of(EXTREMES).into() } else { 3.into() };
    let declarer = Declarer { ty, rank: one_of(&[1, 2, 15]), index: &index };
    let mut tries = std::iter::repeat_with(|| declarer.declaration()).take(one_of(&[0, 0, 9]));
    let planned = tries.find_map(|it| it.interface.plan(target).ok().map(|plan| (Some(it), plan)));
    planned.unwrap_or_else(|| (None, any_plan(target)))
}

impl Declarer<'_> {
    fn declaration(&self) -> Declaration {
        let compiler = one_of(&[Compiler::Flang, Compiler::Gfortran]);
        let mut interface = match fastrand::u32(..20) {
            0 => Interface::external(compiler, any_text()),
            1 => Interface::bind_c(compiler, one_of(&["variable", "malloc", "declared"])),
            2..6 => Interface::bind_c(one_of(&[compiler, Compiler::C]), "bound"),
            6..10 => Interface::module(compiler, "m", "p"),
            _ => Interface::external(compiler, "p"),
        };
        let count = type_of(Category::Integer);
        interface = interface.dummy(Dummy::new(NAMES[0], count).intent(Intent::In));
        let mut needs = vec![Need::Data(count, 0)];
        for name in &NAMES[1..one_of(&[1, 2, 2, 2, 3, 4])] {
            let (dummy, need) = self.dummy(name, &interface);
            interface = interface.dummy(dummy);
            needs.push(need);
        }
        let (ty, rank) = (one_of(&[self.ty, any_type()]), one_of(&[0, 1, self.rank]));
        let (declared, form) = (self.ty(ty), fastrand::u32(..10));
        let result = match form {
            0..3 => declared.into(),
            3 => FunctionResult::array(declared, (0..rank.max(1)).map(|_| self.extent())),
            4 => FunctionResult::allocatable(declared, rank),
            5 => FunctionResult::pointer(declared, rank),
            _ => return Declaration { interface, needs, result: None },
        };
        let is_value = form < 3 && ty.c_type().is_ok();
        Declaration {
            interface: interface.returning(result),
            needs,
            result: is_value.then_some(ty),
        }
    }

    fn dummy(&self, name: &str, other: &Interface) -> (Dummy, Need) {
        let ty = one_of(&[self.ty, self.ty, self.ty, ElementType::CHARACTER1, any_type()]);
        let rank = one_of(&[self.rank, self.rank, self.rank, 1, 1, 1, 0, any_rank()]);
        let (dummy, data) = (Dummy::new(name, self.ty(ty)), Need::Data(ty, rank));
        let extents = || (0..rank).map(|_| self.extent());
        let (mut dummy, mut need) = match fastrand::u32(..14) {
            0 | 1 => (dummy.explicit_shape(extents()), data),
            2 => (dummy.explicit_shape(extents().skip(1)).assumed_size(), data),
            3..6 => (dummy.assumed_shape(rank), data),
            6 => (dummy.assumed_rank(), data),
            7 => (dummy.pointer(rank), Need::Descriptor(Attribute::Pointer)),
            8 => (dummy.allocatable(rank), Need::Descriptor(Attribute::Allocatable)),
            9 => (dummy.allocatable(0).assumed_rank(), Need::Descriptor(Attribute::Allocatable)),
            10 if chance(50) => (Dummy::procedure(name, other), Need::Code),
            10 => (Dummy::procedure_pointer(name, other), Need::Code),
            _ => (dummy, Need::Data(ty, 0)),
        };
        if chance(20) {
            dummy = dummy.optional();
            need = if let Need::Data(ty, rank) = need { Need::Optional(ty, rank) } else { need };
        }
        let dummy = match fastrand::u32(..8) {
            0 => dummy.value(),
            1 => dummy.contiguous(),
            2..6 => dummy.intent(any_intent()),
            _ => dummy,
        };
        (dummy, need)
    }

    fn ty(&self, ty: ElementType) -> Type {
        let declared = match ty.category() {
            Category::Character if chance(50) => Type::character(ty, self.extent()),
            Category::Derived if chance(50) => Type::derived(any_struct(0)),
            _ => ty.into(),
        };
        if ty.kind() == 0 && chance(30) { declared.polymorphic() } else { declared }
    }

    fn extent(&self) -> Extent {
        match fastrand::u32(..30) {
            0 => {
                one_of(&[Extent::size("a"), Extent::len("a"), Extent::size_along("a", any_rank())])
            }
            1 => self.extent() + self.extent(),
            2 => self.extent() - self.extent(),
            3 => self.extent() * self.extent(),
            4 => self.extent() / self.extent(),
            5..15 => NAMES[0].into(),
            _ => (self.index)().into(),
        }
    }
}

impl Pool<'_> {
    pub fn declaration(&self) -> Declaration {
        Declarer { ty: self.ty, rank: self.rank, index: &|| self.near(1) }.declaration()
    }

    pub fn actuals_for(&self, declaration: &Declaration) -> Vec<Actual<'_>> {
        let actual = |need: &Need| match *need {
            Need::Optional(..) if chance(30) => Actual::Absent,
            Need::Data(ty, rank) | Need::Optional(ty, rank) if rank > 0 => {
                self.object_for(&Descriptor::new(self.address(), ty, rank))
            }
            Need::Data(ty, _) | Need::Optional(ty, _) => self.actual(ty, 0),
            Need::Descriptor(attribute) => self.with(attribute).into(),
            Need::Code => self.address().into(),
        };
        declaration.needs.iter().map(actual).chain(self.errs().then_some(Actual::Absent)).collect()
    }
}
