//! Reads and writes variables and their parts by name, and calls type-bound procedures.

use std::{mem, sync::Arc};

use super::argument::{Access, Source};
use super::data::Ty;
use super::output::read_as;
use super::procedure::{Procedure, Specific};
use super::source::Callee;
use super::{Argument, Arguments, Closure, Output, Variable, assign, check, closure, select};
use crate::error::{Error, Result, ensure, error};

impl Argument<'_> {
    /// Reads a copy of a part, as [`Variable::get`] does.
    pub fn get<T: Output>(&self, path: &str) -> Result<T> {
        // SAFETY: the part is only read, and at once.
        let part = unsafe { select::part(self, path) };
        let value = part.and_then(|part| read_as(&mut part.unwrap_or_else(|| self.alias())));
        value.map_err(about(path))
    }

    /// Assigns to a part, as [`Variable::set`] does.
    pub fn set<'v>(&mut self, path: &str, value: impl Into<Argument<'v>>) -> Result<()> {
        // SAFETY: the whole is borrowed until the part is dropped.
        let mut part = unsafe { select::part(self, path) }.map_err(about(path))?;
        let target = part.as_mut().unwrap_or(self);
        match target.source {
            Source::Code(_) => point(target, path, value.into()),
            _ => assign::assign_data(target, value.into()),
        }
        .map_err(about(path))
    }

    /// Calls one of its type-bound procedures, as [`Variable::call`] does.
    ///
    /// # Safety
    ///
    /// As for [`Procedure::call`].
    pub unsafe fn call<'a, R: Output>(
        &mut self,
        binding: &str,
        arguments: impl Arguments<'a>,
    ) -> Result<R> {
        let (Ty::Derived(ty), Some(linked)) = (self.data.ty, self.linked.clone()) else {
            return Err(error!(
                ArgumentType,
                "{binding}: the object is not of a derived type that the source shows"
            ));
        };
        let (bound, is_generic) = linked.catalog.bound(ty, binding)?;
        let specifics =
            bound.into_iter().map(|it| Specific::new(&linked, it.signature, it.passed)).collect();
        let procedure = Procedure { linked, name: binding.into(), specifics, is_generic };
        let mut list = arguments.into_list();
        let list =
            list.as_mut().iter_mut().map(|it| mem::replace(it, Argument::absent())).collect();
        let mut object = Argument::new(self.data.clone(), Source::Memory, self.access);
        object.linked = self.linked.clone();
        // SAFETY: the caller's promise.
        let mut result = unsafe { procedure.call_bound(object, list, &R::wanted()) }?;
        read_as(&mut result).map_err(|error| error.within("the result").within(binding))
    }
}

fn about(path: &str) -> impl Fn(Error) -> Error {
    move |error| if path.is_empty() { error } else { error.within(path) }
}

/// Assigns to a procedure pointer.
fn point(target: &mut Argument, name: &str, value: Argument) -> Result<()> {
    let (Source::Code(code), Some(linked), Access::Mutable) =
        (&mut target.source, &target.linked, target.access)
    else {
        return Err(error!(ArgumentType, "it cannot be changed"));
    };
    ensure!(!code.pointer.is_null(), ArgumentType, "it is not a pointer");
    let callee = code.signature.clone().map_or(Callee::Implicit(None), Callee::Explicit);
    if let (Some(reason), false) =
        (check::misfit(&linked.catalog, &callee, &value), matches!(value.source, Source::Absent))
    {
        return Err(error!(ArgumentType, "{reason}"));
    }
    code.address = match &value.source {
        Source::Closure(Closure { body, .. }, _) => {
            closure::address_for(linked, name, &callee, body)?
        }
        Source::Code(new) => {
            let is_own = value.linked.as_ref().is_some_and(|it| Arc::ptr_eq(it, linked));
            ensure!(
                is_own && new.signature.is_some(),
                ArgumentValue,
                "it takes one specific procedure of its own program"
            );
            new.address
        }
        _ => 0,
    };
    // SAFETY: an argument's pointer is there for its lifetime, and is borrowed to be written.
    unsafe { code.pointer.write(code.address) };
    Ok(())
}

impl Variable {
    /// Reads a copy of a part, such as `"x"`, `"grid%cells(2, 3)%mass"` or `"(4)"`. An empty path
    /// reads the whole.
    pub fn get<T: Output>(&self, path: &str) -> Result<T> {
        Argument::from(self).get(path)
    }

    /// Assigns to a part, or to the whole, as Fortran's intrinsic assignment does.
    ///
    /// An allocatable takes the value's shape and length, and `()` deallocates it. A pointer stands
    /// for its target, and `()` nullifies it. A slice stands for the elements of any array that has
    /// as many. A procedure pointer takes a [`Procedure`] or a `&`[`Closure`](super::Closure).
    pub fn set<'v>(&mut self, path: &str, value: impl Into<Argument<'v>>) -> Result<()> {
        Argument::from(self).set(path, value)
    }

    /// Calls a type-bound procedure of its dynamic type, with the arguments other than the object.
    ///
    /// # Safety
    ///
    /// As for [`Procedure::call`].
    pub unsafe fn call<'a, R: Output>(
        &mut self,
        binding: &str,
        arguments: impl Arguments<'a>,
    ) -> Result<R> {
        // SAFETY: the caller's promise.
        unsafe { Argument::from(self).call(binding, arguments) }
    }

    /// The extent of each dimension, if it is allocated or associated.
    pub fn shape(&self) -> Option<Vec<usize>> {
        Some(Argument::from(self)).filter(Argument::is_present).map(|it| it.shape())
    }

    /// The lower bound of each dimension.
    pub fn lower_bounds(&self) -> Vec<isize> {
        self.data.dimensions.iter().map(|it| it.lower).collect()
    }

    /// The type and kind of its data.
    pub fn element_type(&self) -> crate::ElementType {
        self.data.ty.element_type()
    }

    /// The name of its dynamic type, if that is a derived type of the source.
    pub fn type_name(&self) -> Option<&str> {
        let Ty::Derived(ty) = self.data.ty else { return None };
        Some(self.linked.as_ref()?.catalog.type_name(ty))
    }
}
