//! What earlier operations gave, for later ones to take.

use fortlift::abi::CallPlan;
use fortlift::cranelift_codegen::ir::{Type, Value};
use fortlift::cranelift_module::FuncId;
use fortlift::procedure::{Activation, Returned};
use fortlift::*;

use super::interfaces::Declaration;

pub fn one_of<T: Clone>(items: &[T]) -> T {
    items[fastrand::usize(..items.len())].clone()
}

pub fn chance(percent: u32) -> bool {
    fastrand::u32(..100) < percent
}

/// Things of one function.
#[derive(Default)]
pub struct Items {
    /// Those whose types the driver has yet to look up.
    pub new_values: Vec<Value>,
    pub values: Vec<(Value, Type)>,
    pub views: Vec<View>,
    pub descriptors: Vec<Descriptor>,
    pub scalars: Vec<Scalar>,
    pub temporaries: Vec<Temporary>,
    pub packed_views: Vec<Packed>,
    pub packed_descriptors: Vec<Packed<Descriptor>>,
    pub procedures: Vec<(ProcedureBox, CallPlan)>,
    pub scopes: Vec<HostScope>,
    pub activations: Vec<Activation>,
    pub functions: Vec<(FuncId, CallPlan)>,
}

pub struct Pool<'p> {
    pub items: Items,
    /// From another function and module. It has at least one thing of each sort.
    pub foreign: &'p Items,
    pub codegen: &'p Codegen,
    /// Those of the function being built, which is a C function if it has no interface.
    pub interface: Option<Declaration>,
    pub plan: CallPlan,
    /// The type and rank that most operands share, so that they suit each other.
    pub ty: ElementType,
    pub rank: usize,
    /// How many in a hundred operands are unsuitable, and how many numbers are extreme.
    pub wrong: u32,
    pub extreme: u32,
}

impl Pool<'_> {
    pub fn errs(&self) -> bool {
        chance(self.wrong)
    }

    /// Usually `right`.
    pub fn mostly<T>(&self, right: T, wrong: impl FnOnce() -> T) -> T {
        if self.errs() { wrong() } else { right }
    }

    /// Usually an item that suits, if there is one.
    pub fn pick<T>(&self, sort: fn(&Items) -> &Vec<T>, suits: impl Fn(&T) -> bool) -> &T {
        let (own, errs) = (sort(&self.items), self.errs());
        let suitable: Vec<_> = own.iter().filter(|item| !errs && suits(item)).collect();
        if !suitable.is_empty() {
            return one_of(&suitable);
        }
        let all = if own.is_empty() || errs && chance(30) { sort(self.foreign) } else { own };
        &all[fastrand::usize(..all.len())]
    }
}

/// What an operation gives.
pub trait Made {
    fn keep(self: Box<Self>, items: &mut Items);
}

fn keep(made: impl Made, items: &mut Items) {
    Box::new(made).keep(items);
}

macro_rules! made {
    ($it:ident, $items:ident: $($ty:ty => $keep:expr,)*) => {$(
        impl Made for $ty {
            fn keep(self: Box<Self>, $items: &mut Items) {
                let $it = *self;
                $keep;
            }
        }
    )*};
}

made! { it, items:
    Value => items.new_values.push(it),
    Index => if let Index::Value(value) = it { keep(value, items) },
    CValue => match it {
        CValue::Scalar(value) | CValue::Memory(value) => keep(value, items),
        _ => keep(it.pair().ok(), items),
    },
    Scalar => { items.scalars.push(it); keep(CValue::from(it), items) },
    Dimension => keep(vec![it.lower_bound, it.extent, it.stride], items),
    Header => keep((it.base, vec![it.element_size, it.rank, it.type_code, it.type_info]), items),
    View => { keep(it.dimensions().last().copied(), items); items.views.push(it) },
    Descriptor => items.descriptors.push(it),
    Temporary => { keep(View::clone(&it), items); items.temporaries.push(it) },
    Packed => { keep(View::clone(&it), items); items.packed_views.push(it) },
    Packed<Descriptor> => { keep((*it, it.data()), items); items.packed_descriptors.push(it) },
    CharacterBox => keep(CValue::from(it), items),
    HostScope => items.scopes.push(it),
    Procedure => items.procedures.push((it.0, it.1)),
    Returned => match it {
        Returned::Temporary(temporary) => keep(temporary, items),
        Returned::Pointer(pointer) => keep(pointer, items),
        _ => keep((it.clone().scalar().ok(), it.view().ok()), items),
    },
    Activation => {
        for name in super::interfaces::NAMES {
            keep((it.view(name).ok().cloned(), it.descriptor(name).ok()), items);
            keep((it.scalar(name).ok(), it.procedure(name).ok()), items);
        }
        keep((it.result_view().ok().cloned(), it.result_descriptor().ok()), items);
        items.activations.push(it)
    },
    Box<dyn Made> => it.keep(items),
}

impl Made for () {
    fn keep(self: Box<Self>, _: &mut Items) {}
}

/// A box, and the plan that its callers see.
pub struct Procedure(pub ProcedureBox, pub CallPlan);

impl<T: Made> Made for Vec<T> {
    fn keep(self: Box<Self>, items: &mut Items) {
        self.into_iter().for_each(|made| keep(made, items));
    }
}

impl<T: Made> Made for Option<T> {
    fn keep(self: Box<Self>, items: &mut Items) {
        keep(Vec::from_iter(*self), items);
    }
}

impl<A: Made, B: Made> Made for (A, B) {
    fn keep(self: Box<Self>, items: &mut Items) {
        keep(self.0, items);
        keep(self.1, items);
    }
}

pub fn boxed(made: Result<impl Made + 'static>) -> Result<Box<dyn Made>> {
    Ok(Box::new(made?))
}
