//! Every operation of the emitter. Each makes one call that can emit.

use fortlift::Attribute::{Allocatable, Pointer};
use fortlift::Category::*;
use fortlift::abi::CType;
use fortlift::*;

use super::operands::*;
use super::pool::{Made, Pool, Procedure, boxed, chance, one_of};

pub type Operation = fn(&mut Emitter, &Pool) -> Result<Box<dyn Made>>;

/// `name(operand = choice, ...) => call;`
macro_rules! operations {
    ($f:ident, $p:ident: $($name:ident $(($($operand:pat = $choice:expr),*))? => $call:expr;)*) => {
        pub const ALL: &[(&str, Operation)] = &[$((stringify!($name), |$f, $p| {
            let _ = $p;
            $($(let $operand = $choice;)*)?
            boxed($call)
        })),*];
    };
}

operations! { f, p:
    value => f.value(p.index());
    text => f.at(any_text(), one_of(&[0, 7, u32::MAX])).text(any_text());
    fail_if(values = p.list(2, |_| p.index()).take(9).collect::<Vec<_>>()) =>
        f.fail_if(p.index(), p.mostly("{}% of {}", any_text), &values);

    call((callee, plan) = p.callee()) => f.call(callee, &plan, &p.arguments(&plan, false));
    enter => f.enter(&p.mostly(p.plan.clone(), || p.plan()));
    leave(ty = p.plan.prototype().result().filter(|ty| (**ty != CType::Character) != p.errs())) =>
        f.leave(&p.mostly(p.plan.clone(), || p.plan()), ty.map(|ty| p.c_value(ty)));
    call_runtime(entry = p.entry()) =>
        f.call_runtime(p.mostly(entry.symbol(), || any_text()), p.actuals(&entry));
    call_procedure(it = p.declaration()) => f.call_procedure(&it.interface, &p.actuals_for(&it));
    call_procedure_at(it = p.declaration()) =>
        f.call_procedure_at(p.address(), &it.interface, &p.actuals_for(&it));
    entry_point => f.entry_point(&p.declaration().interface);
    enter_procedure(it = p.interface.clone().unwrap_or_else(|| p.declaration())) =>
        f.enter_procedure(&it.interface);
    leave_procedure(result = p.interface.as_ref().and_then(|it| it.result)) => f.leave_procedure(
        p.pick(|it| &it.activations, |_| true),
        p.mostly(result, || Some(any_type())).map(|ty| p.scalar(ty)),
    );
    enter_host => f.enter_host();
    leave_host => f.leave_host(*p.pick(|it| &it.scopes, |_| true));
    embox_procedure((callee, plan) = p.callee()) => f.embox_procedure(callee, &plan).map(|made| {
        let made = if chance(20) { made.with_length(p.address()) } else { made };
        let links = plan.prototype().parameters().last() == Some(&CType::Pointer) || p.errs();
        let scope = *p.pick(|it| &it.scopes, |_| true);
        Procedure(if links { made.with_host(p.address(), scope) } else { made }, plan)
    });
    call_boxed((procedure, plan) = p.pick(|it| &it.procedures, |_| true)) =>
        f.call_boxed(procedure, &p.arguments(plan, procedure.link().is_some()));
    procedure_argument => f.procedure_argument(&p.pick(|it| &it.procedures, |_| true).0);

    embox => f.embox(p.address(), p.element(p.ty()), p.bounds(p.rank()));
    embox_scalar => f.embox_scalar(p.address(), p.element(p.ty()));
    embox_strided(
        dimension = |_| Dimension { lower_bound: p.index(), extent: p.index(), stride: p.near(8) },
        dimensions = p.list(p.rank(), dimension).take(99).collect::<Vec<_>>()
    ) => f.embox_strided(p.address(), p.element(p.ty()), &dimensions);
    section(a = p.any_view()) => f.section(a, p.subscripts(a));
    element_address(a = p.any_view()) =>
        f.element_address(a, p.list(a.rank(), |position| p.subscript(a, position)));
    rebound(a = p.any_view()) => f.rebound(a, p.list(a.rank(), |_| p.index()));
    remap => f.remap(p.any_view(), p.bounds(p.rank()));
    component => f.component(p.of(Derived), p.near(8), p.element(p.ty()));
    substring => f.substring(p.of(Character), p.index(), p.index());
    real_part => f.real_part(p.of(Complex));
    imaginary_part => f.imaginary_part(p.of(Complex));
    narrow(a = p.any_view()) =>
        f.narrow(&one_of(&[a.clone(), a.unlimited()]), p.declared(one_of(&[a.ty(), p.ty()])));
    with_type_code => f.with_type_code(p.any_view(), p.near(28));
    assume_size_if => f.assume_size_if(p.array(), p.address());
    address => f.address(p.any_view());
    size => f.size(p.any_view());
    len => f.len(p.of(Character));
    lower_bound => f.lower_bound(p.array(), p.mostly(1, any_rank));
    upper_bound => f.upper_bound(p.array(), p.mostly(1, any_rank));
    is_contiguous => f.is_contiguous(p.any_view());
    get => f.get(p.view(|view| view.rank() == 0));
    set(a = p.view(|view| view.rank() == 0)) => f.set(a, p.scalar(a.ty()));
    spill => f.spill(p.scalar(p.ty()));
    free => f.free(p.pick(|it| &it.temporaries, |_| true).clone());
    character_box => f.character_box(p.of(Character));
    character_view(ty = p.mostly(type_of(Character), any_type)) =>
        f.character_view(CharacterBox::new(ty, p.address(), p.address()));
    copy_in => f.copy_in(p.any_view(), any_intent());
    copy_in_descriptor => f.copy_in_descriptor(&p.any_descriptor(), any_intent());
    copy_out => f.copy_out(p.pick(|it| &it.packed_views, |_| true).clone());
    copy_out_descriptor => f.copy_out(p.pick(|it| &it.packed_descriptors, |_| true).clone());

    store => f.store(p.any_view(), any_attribute());
    store_at => f.store_at(p.any_view(), any_attribute(), p.address());
    load(d = p.any_descriptor()) => f.load(&if chance(20) { d.with_rank(p.rank()) } else { d });
    header_of => f.header_of(&p.any_descriptor());
    dimension_of => f.dimension_of(&p.any_descriptor(), p.near(1));
    element_count_of => f.element_count_of(&p.any_descriptor());
    contiguity_of => f.contiguity_of(&p.any_descriptor());
    is_assumed_size => f.is_assumed_size(&p.any_descriptor());
    copy_descriptor => f.copy_descriptor(&p.any_descriptor(), p.address());
    rebox(
        d = p.any_descriptor(),
        ty = one_of(&[d.element().ty(), ElementType::UNLIMITED, p.ty()]),
        bounds = one_of(&[LowerBounds::Kept, LowerBounds::Ones, LowerBounds::Zeros])
    ) => f.rebox(&d, p.declared(ty), bounds, any_attribute());
    declare => f.declare(p.declared(p.ty()), p.rank(), any_attribute());
    nullify => f.nullify(&p.changeable());
    associate(d = p.with(Pointer)) => f.associate(&d, p.object_for(&d));
    is_allocated => f.is_allocated(&p.with(Allocatable));
    is_associated => f.is_associated(&p.with(Pointer));
    is_associated_with(d = p.with(Pointer)) => f.is_associated_with(&d, p.object_for(&d));
    absent => f.absent(p.declared(p.ty()), p.rank());
    is_present => f.is_present(&p.any_descriptor());
    allocate => p.allocation(f);
    deallocate => p.deallocation(f.deallocate(&p.changeable()));
    move_alloc(from = p.with(Allocatable)) => p.deallocation(f.move_alloc(&from, &p.descriptor(|to| {
        (to.attribute(), to.rank(), to.address() == from.address()) == (Allocatable, from.rank(), false)
    })));
    assign(a = p.any_view()) => f.assign(a, p.actual(one_of(&[a.ty(), p.ty()]), one_of(&[0, a.rank()])));
    assign_descriptor(d = p.any_descriptor()) =>
        f.assign(d, one_of(&[p.object_for(&d), p.actual(p.ty(), p.rank())]));

    compute(a = p.view(|view| view.rank() == 0)) => f.compute(&p.expression(a, p.computable().ty(), 2));
    compute_elements(a = one_of(&[p.computable(), p.any_view()])) =>
        f.compute_elements(&p.expression(a, a.ty(), fastrand::u32(..3)));
    reduce_elements((fold, value, mask) = p.fold(p.computable())) =>
        f.reduce_elements(fold, &value, mask.as_ref());
    reduce_elements_into(a = p.computable(), (fold, value, mask) = p.fold(a)) => {
        let destination = p.like(a, a.rank().saturating_sub(1));
        f.reduce_elements_into(destination, fold, &value, p.dim(a.rank()), mask.as_ref())
    };
    assign_elements(a = one_of(&[p.computable(), p.computable(), p.any_view()])) =>
        f.assign_elements(a, &p.expression(a, a.ty(), fastrand::u32(..4)));
    scatter_elements(a = p.computable(), dim = p.mostly(1, any_rank)) => {
        let subscripts = Expression::indices(Expression::from(a).size(dim));
        let target = Expression::from(a).subscript(dim, subscripts);
        f.scatter_elements(&target, &p.expression(a, a.ty(), fastrand::u32(..3)))
    };
    elemental(a = p.computable(), operand = p.expression(a, a.ty(), fastrand::u32(..2))) =>
        f.elemental(p.mostly(a.ty(), any_type), &[operand], |_, x| Ok(x[0])).map(drop);

    sum => p.intrinsic(p.array_of(NUMERIC), "dim mask route", |a| f.sum(a));
    product => p.intrinsic(p.array_of(NUMERIC), "dim mask route", |a| f.product(a));
    maxval => p.intrinsic(p.array_of(ORDERED), "dim mask route", |a| f.maxval(a));
    minval => p.intrinsic(p.array_of(ORDERED), "dim mask route", |a| f.minval(a));
    iall => p.intrinsic(p.array_of(BITS), "dim mask route", |a| f.iall(a));
    iany => p.intrinsic(p.array_of(BITS), "dim mask route", |a| f.iany(a));
    iparity => p.intrinsic(p.array_of(BITS), "dim mask route", |a| f.iparity(a));
    norm2 => p.intrinsic(p.array_of(&[Real]), "dim route", |a| f.norm2(a));
    count => p.intrinsic(p.array_of(&[Logical]), "dim kind route", |a| f.count(a));
    all => p.intrinsic(p.array_of(&[Logical]), "dim route", |a| f.all(a));
    any => p.intrinsic(p.array_of(&[Logical]), "dim route", |a| f.any(a));
    parity => p.intrinsic(p.array_of(&[Logical]), "dim route", |a| f.parity(a));
    maxloc => p.intrinsic(p.array_of(ORDERED), "dim mask kind back route", |a| f.maxloc(a));
    minloc => p.intrinsic(p.array_of(ORDERED), "dim mask kind back route", |a| f.minloc(a));
    findloc => p.intrinsic(p.array(), "dim mask kind back route", |a| {
        f.findloc(a, p.actual(one_of(&[a.ty(), p.ty()]), 0))
    });
    dot_product(vector = || p.view(|view| view.rank() == 1)) =>
        p.intrinsic(vector(), "route", |a| f.dot_product(a, vector()));
    matmul(matrix = || p.view(|view| (1..=2).contains(&view.rank()) && is_in(view, NUMERIC))) =>
        p.intrinsic(matrix(), "", |a| f.matmul(a, matrix()));
    transpose => p.intrinsic(p.view(|view| view.rank() == 2), "", |a| f.transpose(a));
    reshape => p.intrinsic(p.array(), "pad order", |a| f.reshape(a, p.list(2, |_| p.index())));
    spread => p.intrinsic(p.any_view(), "", |a| {
        f.spread(p.actual(a.ty(), a.rank()), p.dim(a.rank() + 1), p.index())
    });
    pack => p.intrinsic(p.array(), "mask vector", |a| f.pack(a, p.truth()));
    unpack => p.intrinsic(p.view(|view| view.rank() == 1), "", |a| {
        f.unpack(a, p.array_of(&[Logical]), p.actual(a.ty(), 0))
    });
    cshift => p.intrinsic(p.array(), "dim", |a| f.cshift(a, p.actual(type_of(Integer), 0)));
    eoshift => p.intrinsic(p.array(), "dim boundary", |a| f.eoshift(a, p.index()));
    transfer => p.intrinsic(p.any_view(), "size", |a| f.transfer(p.actual(p.ty(), p.rank()), a));
    reduce => p.intrinsic(p.array(), "dim mask identity ordered", |a| {
        f.reduce(a, |f, x, _, result| f.get(p.mostly(x, || p.foreign.views.first().unwrap()))
            .and_then(|x| f.set(result, x)))
    });
    trim => p.intrinsic(p.message(), "", |_| f.trim(p.string()));
    repeat => p.intrinsic(p.message(), "", |_| f.repeat(p.string(), p.index()));
    adjustl => p.intrinsic(p.of(Character), "", |a| f.adjustl(p.other_string(a)));
    adjustr => p.intrinsic(p.of(Character), "", |a| f.adjustr(p.other_string(a)));
    len_trim => p.intrinsic(p.of(Character), "kind", |a| f.len_trim(p.other_string(a)));
    index => p.intrinsic(p.of(Character), "kind back", |a| f.index(a, p.other_string(a)));
    scan => p.intrinsic(p.of(Character), "kind back", |a| f.scan(a, p.other_string(a)));
    verify => p.intrinsic(p.of(Character), "kind back", |a| f.verify(p.other_string(a), a));
    compare_strings => p.intrinsic(p.of(Character), "", |a| f.compare_strings(a, p.other_string(a)));
    random_number => p.intrinsic(p.of(Real), "", |a| f.random_number(a));
    stop => p.intrinsic(p.message(), "quiet", |_| f.stop(p.unit()));
    error_stop => p.intrinsic(p.message(), "quiet", |_| f.error_stop(p.unit()));
    read_from => p.transfer(f.read_from(p.unit()));
    write_to => p.transfer(f.write_to(p.unit()));
}
