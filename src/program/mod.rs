//! Calls Fortran from Rust, with interfaces that are read from its source.
//!
//! ```no_run
//! # let mut u = vec![0.0; 10];
//! let program = fortlift::Program::builder().file("heat.f90").compile()?;
//! let relax = program.procedure("relax")?;
//! let residual: f64 = unsafe { relax.call((&mut u[..], 0.25_f64, 100_i32)) }?;
//! # Ok::<(), fortlift::Error>(())
//! ```
//!
//! [`Argument`] lists what can be passed, and [`Output`] what can come back.
#![allow(unsafe_code)]

mod access;
mod argument;
mod assign;
mod builder;
mod call;
mod check;
mod closure;
mod constant;
mod data;
mod descriptors;
mod glue;
mod holder;
mod linked;
mod objects;
mod output;
mod parameter;
mod procedure;
mod select;
mod source;
mod usual;
mod variable;
mod wanted;

use std::{fmt, sync::Arc};

use crate::compiler::Diagnostic;
use crate::error::{Result, ensure};
pub use argument::{Argument, Arguments};
pub use builder::Builder;
pub use closure::Closure;
use data::{Block, Data, Ty};
use linked::{Code, Linked};
pub use output::Output;
pub use parameter::{Callback, Parameter, Reply};
pub use procedure::Procedure;
use procedure::Specific;
pub use variable::Variable;

/// Fortran code and its declarations. Clones share it, and so can threads.
///
/// Its code and its variables are its own, whatever names another program has. They are freed once
/// it and every [`Procedure`] and [`Variable`] from it are dropped.
///
/// A name is in any letter case. It may start with its module, as in `heat::relax`, or with `::`
/// alone for an external procedure.
#[derive(Clone)]
pub struct Program(Arc<Linked>);

impl Program {
    /// No source yet.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// A public procedure, a generic name, or an operator such as `operator(+)`.
    pub fn procedure(&self, name: &str) -> Result<Procedure> {
        let linked = self.0.clone();
        let (signatures, is_generic) = linked.catalog.procedures(name)?;
        let specifics: Vec<_> =
            signatures.into_iter().map(|it| Specific::planned(&linked, it)).collect();
        if specifics.iter().all(|it| it.code == 0) && !matches!(linked.code, Code::Missing) {
            specifics
                .iter()
                .try_for_each(|it| procedure::address_of(&linked, &it.signature).map(drop))?;
        }
        let name = name.rsplit(':').next().unwrap_or(name).to_ascii_lowercase();
        Ok(Procedure { linked, name, specifics, is_generic })
    }

    /// The name of each public procedure and generic, with its module if it has one.
    pub fn procedures(&self) -> Vec<String> {
        self.0.catalog.procedure_names().into_iter().collect()
    }

    /// An object of a derived type, with its default values. Other components are zero.
    ///
    /// # Safety
    ///
    /// Dropping it runs the type's finalizers, which must be sound for it.
    pub unsafe fn create(&self, type_name: &str) -> Result<Variable> {
        let ty = self.0.catalog.derived_type(type_name)?;
        let derived = self.0.catalog.derived(ty)?;
        ensure!(!derived.is_abstract, ArgumentType, "TYPE({}) is ABSTRACT", derived.name);
        let mut data = Data::scalar(Ty::Derived(ty), std::ptr::null(), derived.size);
        let block = Block::for_data(&mut data)?;
        // SAFETY: the memory is new, and of that type.
        unsafe { objects::initialise(Some(&self.0), &data) }?;
        std::mem::forget(block);
        Ok(Variable::owning(Some(&self.0), data, false))
    }

    /// Reads a module's variable or named constant, or a part of one, such as `grid%cells(2)`.
    ///
    /// # Safety
    ///
    /// No other thread may be changing it. A copy of a derived type is as one from
    /// [`create`](Self::create).
    pub unsafe fn get<T: Output>(&self, name: &str) -> Result<T> {
        // SAFETY: the caller's promise.
        let (whole, path) = unsafe { self.global(name) }?;
        whole.get(path).map_err(|error| error.within(&name[..name.len() - path.len()]))
    }

    /// Assigns to a module's variable or to a part of one, as [`Variable::set`] does.
    ///
    /// # Safety
    ///
    /// No other thread may be using it, and its finalizers must be sound.
    pub unsafe fn set<'v>(&self, name: &str, value: impl Into<Argument<'v>>) -> Result<()> {
        // SAFETY: the caller's promise.
        let (mut whole, path) = unsafe { self.global(name) }?;
        whole.set(path, value).map_err(|error| error.within(&name[..name.len() - path.len()]))
    }

    /// The variable that a designator starts with, and the path that follows.
    unsafe fn global<'n>(&self, designator: &'n str) -> Result<(Argument<'_>, &'n str)> {
        let (name, path) =
            designator.split_at(designator.find(['%', '(']).unwrap_or(designator.len()));
        // SAFETY: the caller's promise.
        Ok((unsafe { select::global(&self.0, self.0.catalog.variable(name)?) }?, path))
    }

    /// Writes out what its Fortran has written to any unit and is still in a buffer.
    pub fn flush(&self) -> Result<()> {
        match (&self.0.runtime, &self.0.code) {
            (Some(runtime), _) => runtime.flush(),
            (_, Code::Library { library, .. }) => library.flush(),
            _ => Ok(()),
        }
    }

    /// What Flang said about the source. One that it refuses has
    /// [`Error::diagnostics`](crate::Error::diagnostics).
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.warnings
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("compiler", &self.0.catalog.compiler)
            .finish_non_exhaustive()
    }
}
