//! `REDUCE`, with an operation that the user emits.
//!
//! The entries for derived types only copy bytes and pass addresses, so they serve every type but
//! character. One kind of operation is then enough, and no value crosses C++'s rules for returning
//! `std::complex`.

use cranelift_module::FuncId;

use super::builder::{Intrinsic, intrinsic};
use super::invoke::{Argument, object};
use super::operand::DataObject;
use super::planner::{ARRAY, Outcome, Planned, Planner, SCALAR, without};
use crate::clif::{Emitter, closure::define_closure, symbols::signature};
use crate::descriptor::{Element, Scalar, View};
use crate::error::{Result, error};
use crate::types::Category;

impl<'a, 'f> Emitter<'a, 'f> {
    /// `REDUCE(ARRAY, OPERATION [, DIM, MASK, IDENTITY, ORDERED])`.
    ///
    /// `operation(f, x, y, result)` emits the operation once, and stores its value in `result`. All
    /// three are scalars of the array's type. It goes in a function of its own, so using a
    /// value, view, block or stack slot of your function is a [`Builder`](crate::ErrorKind::Builder)
    /// error. For characters and derived types, ask for a [`temporary`](Intrinsic::temporary).
    ///
    /// ```
    /// use fortlift::{Emitter, Result, Scalar, View, cranelift_codegen::ir::InstBuilder};
    ///
    /// fn widest(f: &mut Emitter, integers: &View) -> Result<Scalar> {
    ///     let reduction = f.reduce(integers, |f, x, y, result| {
    ///         let (x, y) = (f.get(x)?.value(), f.get(y)?.value());
    ///         let larger = f.ins().umax(x, y);
    ///         f.set(result, Scalar::new(result.ty(), larger))
    ///     });
    ///     reduction.identity(0).emit()
    /// }
    /// ```
    pub fn reduce<'e>(
        &'e mut self,
        array: &'e View,
        operation: impl FnOnce(&mut Emitter, &View, &View, &View) -> Result<()>,
    ) -> Intrinsic<'e, 'a, 'f, Scalar> {
        let operation = define_operation(self, array, operation);
        let reference = intrinsic(
            self,
            "REDUCE",
            &["ARRAY", "DIM", "MASK", "IDENTITY", "ORDERED"],
            reduce,
            &[array.into()],
        );
        reference.request.operation.set(Some(operation));
        reference
    }
}

/// `(result, x, y)`, or for characters `(result, length, x, y, x_length, y_length)`.
fn define_operation(
    f: &mut Emitter,
    array: &View,
    operation: impl FnOnce(&mut Emitter, &View, &View, &View) -> Result<()>,
) -> Result<FuncId> {
    let (ty, file, line) = (array.ty(), f.file.clone(), f.line);
    let element = match (ty.category(), array.element_size().constant()) {
        (Category::Derived, Some(size)) => Element::derived(size, None),
        (Category::Derived | Category::Unlimited, _) => {
            return Err(error!(ArgumentType, "the size of an element must be a constant"));
        }
        _ => ty.into(),
    };
    let count = if ty.category() == Category::Character { 6 } else { 3 };
    define_closure(f, &signature(f, &vec![f.pointer; count], &[]), |f, given| {
        let (addresses, element) = match *given {
            [result, length, x, y, _, _] => ([result, x, y], Element::character(ty, length)),
            _ => ([given[0], given[1], given[2]], element),
        };
        f.at(&file, line);
        let [result, x, y] = addresses.map(|address| f.embox_scalar(address, element));
        operation(f, &x?, &y?, &result?).map(|()| Vec::new())
    })
}

fn reduce<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let array = p.view("ARRAY", ARRAY)?;
    let operation = p.request.operation.take().transpose().map_err(|e| e.within("OPERATION"))?;
    let (ty, dim, mask) = (array.ty(), p.dim(array.rank())?, p.mask(array)?);
    let entry = match (ty.category(), dim) {
        (Category::Character, None) => format!("ReduceChar{}", ty.kind()),
        (Category::Character, Some(_)) => format!("ReduceCharacter{}Dim", ty.kind()),
        (_, None) => "ReduceDerivedType".into(),
        (_, Some(_)) => "ReduceDerivedTypeDim".into(),
    };
    let arguments = [
        ("array", object(DataObject::View(array))),
        ("operation", operation.map(Argument::Function)),
        ("dim", object(dim.map(DataObject::integer))),
        ("mask", object(mask)),
        ("identity", object(p.companion("IDENTITY", array, SCALAR)?)),
        ("ordered", object(p.logical("ORDERED", SCALAR)?)),
    ];
    let shape = dim.map(|dim| without(array.shape(), dim)).unwrap_or_default();
    let outcome = Outcome::like(DataObject::View(array), shape);
    Ok((p.runtime(&entry, ty, &arguments)?, outcome))
}
